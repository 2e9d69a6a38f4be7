"""Halocline in Isaac Sim."""
