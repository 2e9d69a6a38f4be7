# BlueROV2 with six thrusters, which cannot control pitch. We know of no whole published set for this frame,
# so it has Wu's mass and hydrodynamics, with the thruster positions of the BlueROV2 in DndrGunnr/ecn_auv_lab.
version: 1
extends: bluerov2-heavy-wu
hull: ../../usd/vehicles/bluerov2.usdc#/Vehicle/Hull
visual: ../../usd/vehicles/bluerov2.usdc#/Vehicle/Visual
collision: ../../usd/vehicles/bluerov2.usdc#/Vehicle/Collision
volume: 0.0117
center_of_buoyancy: [0, 0, 0]
thrusters:
  - {position: [0.1355, -0.1, -0.0725], direction: [1, 1, 0]}
  - {position: [0.1355, 0.1, -0.0725], direction: [1, -1, 0]}
  - {position: [-0.1475, -0.1, -0.0725], direction: [-1, 1, 0]}
  - {position: [-0.1475, 0.1, -0.0725], direction: [-1, -1, 0]}
  - {position: [0.0025, -0.1105, -0.005], direction: [0, 0, 1]}
  - {position: [0.0025, 0.1105, -0.005], direction: [0, 0, 1]}
autopilot:
  frame: vectored
  outputs:
    servo1: {actuator: 1, reversed: true}
    servo2: {actuator: 2, reversed: true}
    servo3: {actuator: 3, reversed: true}
    servo4: {actuator: 4, reversed: true}
    servo5: {actuator: 5, reversed: true}
    servo6: {actuator: 6, reversed: true}
