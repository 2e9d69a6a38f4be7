"""Sonar sensors, and the ray-traced acoustic model that they share."""
