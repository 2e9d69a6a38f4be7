"""Reinforcement learning: Gymnasium environments on the batched core."""
