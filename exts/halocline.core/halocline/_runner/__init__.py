"""The run loop, pilots and scoring."""
