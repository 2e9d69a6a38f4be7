from carrier import carrier

Dvl = carrier(
    """header velocity_mode dvl_type velocity velocity_covar altitude course_gnd speed_gnd num_good_beams sound_speed
    beam_ranges_valid beam_velocities_valid beam_unit_vec range range_covar beam_quality beam_velocity
    beam_velocity_covar"""
)
ProjectedSonarImage = carrier("header ping_info beam_directions ranges image")
SonarDetections = carrier("header ping_info flags two_way_travel_times tx_delays intensities tx_angles rx_angles")
