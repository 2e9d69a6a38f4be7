# What Copter expects of a vehicle, as of 4.7.0-dev.
version: 1
title: Copter
binary: arducopter
least_rate_hz: 800        # It wants its gyro 1.8 times as fast as its loop of 400 Hz.
when_slower: refuses to arm
mav_types: [MAV_TYPE_QUADROTOR, MAV_TYPE_HEXAROTOR, MAV_TYPE_OCTOROTOR, MAV_TYPE_DECAROTOR, MAV_TYPE_DODECAROTOR,
  MAV_TYPE_TRICOPTER, MAV_TYPE_COAXIAL, MAV_TYPE_HELICOPTER]

# Every vehicle's parameter file starts from these.
parameters:
  BATT_MONITOR: 4
  MOT_PWM_MIN: 1000
  MOT_PWM_MAX: 2000

# Each motor has the signs of the push that the mixer (AP_MotorsMatrix) counts on as its pulse grows: ahead, to
# starboard, down, roll to starboard, nose up, turn to starboard. An anticlockwise rotor turns it to starboard.
frames:
  - name: quad-x
    drive: rotor
    parameters: {FRAME_CLASS: 1, FRAME_TYPE: 1}
    motors:
      servo1: [0, 0, -1, -1, 1, 1]
      servo2: [0, 0, -1, 1, -1, 1]
      servo3: [0, 0, -1, 1, 1, -1]
      servo4: [0, 0, -1, -1, -1, -1]
  - name: quad-h
    drive: rotor
    parameters: {FRAME_CLASS: 1, FRAME_TYPE: 3}
    motors:
      servo1: [0, 0, -1, -1, 1, -1]
      servo2: [0, 0, -1, 1, -1, -1]
      servo3: [0, 0, -1, 1, 1, 1]
      servo4: [0, 0, -1, -1, -1, 1]
  - name: quad-plus
    drive: rotor
    parameters: {FRAME_CLASS: 1, FRAME_TYPE: 0}
    motors:
      servo1: [0, 0, -1, -1, 0, 1]
      servo2: [0, 0, -1, 1, 0, 1]
      servo3: [0, 0, -1, 0, 1, -1]
      servo4: [0, 0, -1, 0, -1, -1]
