"""The files that a run writes as it goes."""
