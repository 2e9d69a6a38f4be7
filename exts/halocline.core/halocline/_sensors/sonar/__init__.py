"""Sonars, and the one acoustic model that they share."""
