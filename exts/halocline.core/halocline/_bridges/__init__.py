"""Bridges from a simulation to other programs: ArduPilot, ROS and the ZED SDK."""
