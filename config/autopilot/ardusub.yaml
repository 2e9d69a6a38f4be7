# What ArduSub expects of a vehicle, as of 4.5.3 and 4.7.0-dev.
version: 1
title: ArduSub
binary: ardusub
least_rate_hz: 400
when_slower: steers more coarsely than on a vehicle
mav_types: [MAV_TYPE_SUBMARINE]
reversal: {name: "MOT_{}_DIRECTION", usual: 1, mirrored: -1}

# Every vehicle's parameter file starts from these.
parameters:
  SIM_BARO_RND: 0.02      # The default of 0.2 m suits aircraft, and makes depth hold wander.
  BARO_SPEC_GRAV: 1.024   # SITL makes pressure from depth with this density, whatever the scenario's is.
  BATT_MONITOR: 4

# Each motor has the signs of the push that the mixer (AP_Motors6DOF) counts on above 1500 us: ahead, to starboard,
# down, roll to starboard, nose up, turn to starboard.
frames:
  - name: vectored
    parameters: {FRAME_CONFIG: 1}
    motors:
      servo1: [-1, 1, 0, 0, 0, 1]
      servo2: [-1, -1, 0, 0, 0, -1]
      servo3: [1, 1, 0, 0, 0, -1]
      servo4: [1, -1, 0, 0, 0, 1]
      servo5: [0, 0, 1, 1, 0, 0]
      servo6: [0, 0, 1, -1, 0, 0]
  - name: vectored-6dof
    parameters: {FRAME_CONFIG: 2}
    motors:
      servo1: [-1, 1, 0, 0, 0, 1]
      servo2: [-1, -1, 0, 0, 0, -1]
      servo3: [1, 1, 0, 0, 0, -1]
      servo4: [1, -1, 0, 0, 0, 1]
      servo5: [0, 0, 1, 1, -1, 0]
      servo6: [0, 0, 1, -1, -1, 0]
      servo7: [0, 0, 1, 1, 1, 0]
      servo8: [0, 0, 1, -1, 1, 0]
  - name: bluerov1
    parameters: {FRAME_CONFIG: 0}
    motors:
      servo1: [1, 0, 0, 0, 0, -1]
      servo2: [1, 0, 0, 0, 0, 1]
      servo3: [0, 0, -1, -1, 1, 0]
      servo4: [0, 0, -1, 1, 1, 0]
      servo5: [0, 0, -1, 0, -1, 0]
      servo6: [0, 1, 0, 0, 0, 0]
  - name: vectored-6dof-90deg
    parameters: {FRAME_CONFIG: 3}
    motors:
      servo1: [0, 0, -1, 1, 1, 0]
      servo2: [1, 0, 0, 0, 0, 1]
      servo3: [0, 0, -1, 1, -1, 0]
      servo4: [0, 1, 0, 0, 0, 0]
      servo5: [0, 1, 0, 0, 0, 0]
      servo6: [0, 0, -1, -1, 1, 0]
      servo7: [1, 0, 0, 0, 0, -1]
      servo8: [0, 0, -1, -1, -1, 0]
  - name: simplerov-3
    parameters: {FRAME_CONFIG: 4}
    motors:
      servo1: [1, 0, 0, 0, 0, -1]
      servo2: [1, 0, 0, 0, 0, 1]
      servo3: [0, 0, 1, 0, 0, 0]
  - name: simplerov-4
    parameters: {FRAME_CONFIG: 5}
    motors:
      servo1: [1, 0, 0, 0, 0, -1]
      servo2: [1, 0, 0, 0, 0, 1]
      servo3: [0, 0, 1, 1, 0, 0]
      servo4: [0, 0, 1, -1, 0, 0]
  - name: simplerov-5
    parameters: {FRAME_CONFIG: 6}
    motors:
      servo1: [1, 0, 0, 0, 0, -1]
      servo2: [1, 0, 0, 0, 0, 1]
      servo3: [0, 0, 1, 1, 0, 0]
      servo4: [0, 0, 1, -1, 0, 0]
      servo5: [0, 1, 0, 0, 0, 0]
