"""Gymnasium environments on the batched core."""
