# A skid-steer rover. Its size, mass, inertia, wheels and top speed are those of Clearpath's Jackal, from jackal/jackal.
# The motors' torque, the tyres' grip, the shapes, the battery and the sensors are our own. The ground is 0.064 m under
# the origin. A command is the left and the right wheels.
version: 1
hull: {box: [0.42, 0.31, 0.09]}
visual: ../../usd/vehicles/rover.usdc#/Vehicle/Visual
collision: ../../usd/vehicles/rover.usdc#/Vehicle/Collision
mass: 18.43
center_of_mass: [0.011, 0, 0.064]
center_of_buoyancy: [0, 0, 0.092]
inertia: [0.388, 0.436, 0.554]
quadratic_damping: [40, 50, 80, 1, 1, 1]            # in water
windage: [0.08, 0.09, 0.15]
wheels:
  - &wheel {position: [0.131, 0.1878, 0.0345], channel: 1, radius: 0.098, max_speed: 2, max_torque: 5}
  - {<<: *wheel, position: [-0.131, 0.1878, 0.0345]}
  - {<<: *wheel, position: [0.131, -0.1878, 0.0345], channel: 2}
  - {<<: *wheel, position: [-0.131, -0.1878, 0.0345], channel: 2}
battery: {capacity_ah: 10.5, full_voltage: 29, empty_voltage: 23, resistance: 0.05, idle_power: 30}
sensors:
  - {name: imu, type: imu, position: [0.011, 0, 0.064]}
  - {name: compass, type: compass}
  - {name: gps, type: gps, position: [-0.17, 0.11, 0.21]}
  - {name: lidar, type: lidar, position: [0.05, 0, 0.31], rate_hz: 5, beams: 360, channels: 16, max_range: 20}
  - {name: front, type: camera, position: [0.215, 0, 0.15], rate_hz: 10}
autopilot:
  # Half throttle gives 1 m/s, and the default of 2 m/s between waypoints would leave nothing to steer with.
  parameters: {CRUISE_SPEED: 1, CRUISE_THROTTLE: 50, WP_SPEED: 1.2, WP_RADIUS: 0.5}
