"""ROS: a node through the user's own rclpy, or rosbridge."""
