"""A run's output files and HTML report, and the comparison of runs."""
