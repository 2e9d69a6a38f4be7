"""Parallel job execution, in a local process pool or on a Ray cluster."""
