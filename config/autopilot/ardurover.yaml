# What Rover expects of a boat or a ground vehicle, as of 4.7.0-dev.
version: 1
title: Rover
binary: ardurover
least_rate_hz: 100
when_slower: may refuse to arm
mav_types: [MAV_TYPE_GROUND_ROVER, MAV_TYPE_SURFACE_BOAT]
reversal: {name: "SERVO{}_REVERSED", usual: 0, mirrored: 1}

# Every vehicle's parameter file starts from these.
parameters:
  BATT_MONITOR: 4
each_output: {MIN: 1100, TRIM: 1500, MAX: 1900}

# Each motor has the signs of the push that the mixer (AP_MotorsUGV) counts on above 1500 us: ahead, to starboard,
# down, roll to starboard, nose up, turn to starboard. One with no force is a fin.
# FRAME_CLASS is 1 on the ground and 2 afloat. Functions: 26 steering, 70 throttle, 73 left, 74 right, 52 RC 2.
frames:
  - name: skid-boat
    parameters: {FRAME_CLASS: 2, SERVO1_FUNCTION: 73, SERVO3_FUNCTION: 74}
    motors:
      servo1: [1, 0, 0, 0, 0, 1]
      servo3: [1, 0, 0, 0, 0, -1]
  - name: skid-rover
    drive: wheel
    parameters: {FRAME_CLASS: 1, SERVO1_FUNCTION: 73, SERVO3_FUNCTION: 74}
    motors:
      servo1: [1, 0, 0, 0, 0, 1]
      servo3: [1, 0, 0, 0, 0, -1]
  - name: rudder-boat
    parameters: {FRAME_CLASS: 2, SERVO1_FUNCTION: 26, SERVO3_FUNCTION: 70}
    motors:
      servo1: [0, 0, 0, 0, 0, 1]
      servo3: [1, 0, 0, 0, 0, 0]
  - name: torpedo
    parameters: {FRAME_CLASS: 2, SERVO1_FUNCTION: 26, SERVO2_FUNCTION: 52, SERVO3_FUNCTION: 70}
    caveat: >-
      Rover steers it as a boat, and holds no depth: the stern planes, on servo2, follow RC channel 2.
      ArduSub has no frame with fins.
    motors:
      servo1: [0, 0, 0, 0, 0, 1]
      servo2: [0, 0, 0, 0, 1, 0]
      servo3: [1, 0, 0, 0, 0, 0]
