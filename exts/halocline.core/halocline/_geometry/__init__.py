"""Triangles: hulls, terrain and the ray scene."""
