"""Bathymetric survey import: from soundings, grids and point clouds to a USD world."""
