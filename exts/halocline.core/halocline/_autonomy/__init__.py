"""The mission pilot. It has a briefing and sensor readings, and never the true state."""
