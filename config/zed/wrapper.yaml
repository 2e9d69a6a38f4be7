# Overrides for zed-ros2-wrapper when it receives Halocline's stream. `halocline zed check SCENARIO` prints the launch
# line with this file's path in it:
#
#   ros2 launch zed_wrapper zed_camera.launch.py camera_model:=zed2i sim_mode:=true sim_port:=30000 \
#     publish_tf:=false publish_map_tf:=false ros_params_override_path:=THIS_FILE
/**:
  ros__parameters:
    general:
      self_calib: false           # The rig matches the calibration, so the SDK has nothing to correct.
      camera_max_reconnect: 120   # Wait 10 minutes for the simulator to start, not 25 s.
    sensors:
      sensors_image_sync: true    # The stream carries one IMU sample with each frame.
    # The stream has no gyro. If tracking asks for more IMU data, use the images alone:
    # pos_tracking:
    #   imu_fusion: false
