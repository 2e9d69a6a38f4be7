"""Readings as ROS 2 messages, already serialised."""
