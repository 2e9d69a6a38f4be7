"""A loaded scenario: its state, its step and the handles that users hold."""
