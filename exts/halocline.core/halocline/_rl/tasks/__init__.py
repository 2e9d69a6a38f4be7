"""The reinforcement learning tasks."""
