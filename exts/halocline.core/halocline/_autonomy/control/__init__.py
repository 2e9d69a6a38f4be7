"""Controllers, thrust allocation and teleoperation."""
