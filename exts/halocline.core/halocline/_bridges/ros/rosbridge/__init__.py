"""The rosbridge v2 protocol, with no ROS installed."""
