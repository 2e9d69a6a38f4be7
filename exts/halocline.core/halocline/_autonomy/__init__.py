"""The autonomy stack. It sees a `MissionConfig` and sensor readings, and never the true state."""
