"""`halocline run`: pacing, pilots, the referee and the report."""
