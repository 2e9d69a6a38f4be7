"""Sweeps: one scenario run over many seeds and settings, into one table."""
