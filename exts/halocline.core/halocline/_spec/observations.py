"""Files of observations."""

Observations = tuple[str, ...]
