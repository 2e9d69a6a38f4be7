"""Perception: occupancy mapping, range scans and vision."""
