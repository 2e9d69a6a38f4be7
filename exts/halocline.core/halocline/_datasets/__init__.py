"""Labelled data, rendered from a scenario."""
