"""A pilot without the simulator, as a ROS 2 node or over a bag."""
