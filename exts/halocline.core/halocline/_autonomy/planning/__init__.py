"""Path planning and waypoint following."""
