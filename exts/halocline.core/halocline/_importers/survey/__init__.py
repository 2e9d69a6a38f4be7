"""A bathymetric survey, as its maker saved it, turned into a world."""
