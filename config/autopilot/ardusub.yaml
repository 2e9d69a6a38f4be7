# What ArduSub expects of a vehicle, as of 4.5.3 and 4.7.0-dev.
version: 1

# Every vehicle's parameter file starts from these.
parameters:
  SIM_BARO_RND: 0.02      # The default of 0.2 m suits aircraft, and makes depth hold wander.
  BARO_SPEC_GRAV: 1.024   # SITL makes pressure from depth with this density, whatever the scenario's is.
  BATT_MONITOR: 4

# `config` is FRAME_CONFIG. Each motor, from output 1 on, has the signs of the push that the mixer (AP_Motors6DOF)
# counts on above 1500 us: ahead, to starboard, down, roll to starboard, nose up, turn to starboard.
frames:
  - name: vectored
    config: 1
    motors:
      - [-1, 1, 0, 0, 0, 1]
      - [-1, -1, 0, 0, 0, -1]
      - [1, 1, 0, 0, 0, -1]
      - [1, -1, 0, 0, 0, 1]
      - [0, 0, 1, 1, 0, 0]
      - [0, 0, 1, -1, 0, 0]
  - name: vectored-6dof
    config: 2
    motors:
      - [-1, 1, 0, 0, 0, 1]
      - [-1, -1, 0, 0, 0, -1]
      - [1, 1, 0, 0, 0, -1]
      - [1, -1, 0, 0, 0, 1]
      - [0, 0, 1, 1, -1, 0]
      - [0, 0, 1, -1, -1, 0]
      - [0, 0, 1, 1, 1, 0]
      - [0, 0, 1, -1, 1, 0]
  - name: bluerov1
    config: 0
    motors:
      - [1, 0, 0, 0, 0, -1]
      - [1, 0, 0, 0, 0, 1]
      - [0, 0, -1, -1, 1, 0]
      - [0, 0, -1, 1, 1, 0]
      - [0, 0, -1, 0, -1, 0]
      - [0, 1, 0, 0, 0, 0]
  - name: vectored-6dof-90deg
    config: 3
    motors:
      - [0, 0, -1, 1, 1, 0]
      - [1, 0, 0, 0, 0, 1]
      - [0, 0, -1, 1, -1, 0]
      - [0, 1, 0, 0, 0, 0]
      - [0, 1, 0, 0, 0, 0]
      - [0, 0, -1, -1, 1, 0]
      - [1, 0, 0, 0, 0, -1]
      - [0, 0, -1, -1, -1, 0]
  - name: simplerov-3
    config: 4
    motors:
      - [1, 0, 0, 0, 0, -1]
      - [1, 0, 0, 0, 0, 1]
      - [0, 0, 1, 0, 0, 0]
  - name: simplerov-4
    config: 5
    motors:
      - [1, 0, 0, 0, 0, -1]
      - [1, 0, 0, 0, 0, 1]
      - [0, 0, 1, 1, 0, 0]
      - [0, 0, 1, -1, 0, 0]
  - name: simplerov-5
    config: 6
    motors:
      - [1, 0, 0, 0, 0, -1]
      - [1, 0, 0, 0, 0, 1]
      - [0, 0, 1, 1, 0, 0]
      - [0, 0, 1, -1, 0, 0]
      - [0, 1, 0, 0, 0, 0]
