"""The ROS bridge: a node through the user's own rclpy, or rosbridge."""
