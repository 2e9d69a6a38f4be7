"""State estimation: the Kalman filter, scan matching and the world model."""
