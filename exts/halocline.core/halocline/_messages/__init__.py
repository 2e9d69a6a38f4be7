"""Conversion between sensor readings and serialised ROS 2 messages."""
