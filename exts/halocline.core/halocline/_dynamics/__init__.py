"""Rigid-body dynamics, hydrodynamics and contact. One module for each stage of the step."""
