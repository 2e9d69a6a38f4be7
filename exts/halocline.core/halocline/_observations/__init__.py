"""Readers of field observations in CSV and GeoJSON."""
