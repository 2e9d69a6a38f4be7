"""Seed sweeps: one scenario run many times, into one table."""
