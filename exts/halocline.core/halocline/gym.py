"""Importing this registers the Gymnasium environments."""
