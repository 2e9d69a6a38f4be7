"""Synthetic dataset generation: labelled images and sonar, rendered from a scenario."""
