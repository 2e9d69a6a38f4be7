"""ROS message definitions that rosbags lacks, with their fields in wire order.

They are those of marine_acoustic_msgs 2.1.0, vision_msgs 4.1.1 and octomap_msgs 2.0.0.
"""

_HEADER = "std_msgs/Header header"
_DTYPES = ("UINT8", "INT8", "UINT16", "INT16", "UINT32", "INT32", "UINT64", "INT64", "FLOAT32", "FLOAT64")

FIELDS = {
    "marine_acoustic_msgs/msg/Dvl": f"""
        uint8 DVL_MODE_BOTTOM=1; uint8 DVL_MODE_WATER=2; uint8 DVL_TYPE_PISTON=0; uint8 DVL_TYPE_PHASED_ARRAY=1;
        {_HEADER}; uint8 velocity_mode; uint8 dvl_type; geometry_msgs/Vector3 velocity; float64[9] velocity_covar;
        float64 altitude; float64 course_gnd; float64 speed_gnd; uint8 num_good_beams; float32 sound_speed;
        bool beam_ranges_valid; bool beam_velocities_valid; geometry_msgs/Vector3[4] beam_unit_vec; float64[4] range;
        float32[4] range_covar; float32[4] beam_quality; float32[4] beam_velocity; float32[4] beam_velocity_covar""",
    "marine_acoustic_msgs/msg/PingInfo": """
        float32 frequency; float32 sound_speed; float32[] tx_beamwidths; float32[] rx_beamwidths""",
    "marine_acoustic_msgs/msg/SonarImageData": "".join(f"uint32 DTYPE_{name}={n};" for n, name in enumerate(_DTYPES))
    + "bool is_bigendian; uint32 dtype; uint32 beam_count; uint8[] data",
    "marine_acoustic_msgs/msg/ProjectedSonarImage": f"""
        {_HEADER}; PingInfo ping_info; geometry_msgs/Vector3[] beam_directions; float32[] ranges;
        SonarImageData image""",
    "marine_acoustic_msgs/msg/DetectionFlag": """
        uint8 DETECT_OK=0; uint8 DETECT_BAD_SONAR=1; uint8 DETECT_BAD_FILTER=2; uint8 DETECT_BAD_USER=4; uint8 flag""",
    "marine_acoustic_msgs/msg/SonarDetections": f"""
        {_HEADER}; PingInfo ping_info; DetectionFlag[] flags; float32[] two_way_travel_times; float32[] tx_delays;
        float32[] intensities; float32[] tx_angles; float32[] rx_angles""",
    "vision_msgs/msg/ObjectHypothesis": "string class_id; float64 score",
    "vision_msgs/msg/ObjectHypothesisWithPose": "ObjectHypothesis hypothesis; geometry_msgs/PoseWithCovariance pose",
    "vision_msgs/msg/BoundingBox3D": "geometry_msgs/Pose center; geometry_msgs/Vector3 size",
    "vision_msgs/msg/Detection3D": f"{_HEADER}; ObjectHypothesisWithPose[] results; BoundingBox3D bbox; string id",
    "vision_msgs/msg/Detection3DArray": f"{_HEADER}; Detection3D[] detections",
    "octomap_msgs/msg/Octomap": f"{_HEADER}; bool binary; string id; float64 resolution; int8[] data",
}
