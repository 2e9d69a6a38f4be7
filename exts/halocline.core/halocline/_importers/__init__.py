"""Importers of vehicles (URDF, USD, meshes) and bathymetric surveys."""
