"""Benchmarks for `halocline bench`: our speed as ratios to peers that are timed in the same run."""
