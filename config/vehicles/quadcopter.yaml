# A 500 mm quadcopter. Mass, inertia, and the rotors' places, thrust, torque, drag and lag are those of the x500 in
# PX4/PX4-gazebo-models. The shapes, the windage, the battery and the sensors are our own. Its skids are 0.227 m under
# the origin. A command is the front right, rear left, front left and rear right rotor, each from 0 to 1.
version: 1
hull: {box: [0.16, 0.11, 0.07]}
visual: ../../usd/vehicles/quadcopter.usdc#/Vehicle/Visual
collision: ../../usd/vehicles/quadcopter.usdc#/Vehicle/Collision
mass: 2.064
center_of_mass: [0, 0, 0]
inertia: [0.0239, 0.0239, 0.0439]
quadratic_damping: [20, 20, 40, 0.3, 0.3, 0.2]      # in water
windage: [0.04, 0.04, 0.08]
friction: 0.9
landing_speed: 1.5
rotors:
  - &rotor {position: [0.174, -0.174, 0.06], spin: ccw, max_rpm: 9549, max_thrust: 8.549, torque_ratio: 0.016, drag: 0.0806}
  - {<<: *rotor, position: [-0.174, 0.174, 0.06]}
  - {<<: *rotor, position: [0.174, 0.174, 0.06], spin: cw}
  - {<<: *rotor, position: [-0.174, -0.174, 0.06], spin: cw}
battery: {capacity_ah: 5, idle_power: 10}
sensors:
  - {name: imu, type: imu}
  - {name: compass, type: compass}
  - {name: barometer, type: pressure, pressure_noise: 2}
  - {name: gps, type: gps, position: [-0.06, 0, 0.15]}
  - {name: lidar, type: lidar, position: [0.02, 0, 0.1], rate_hz: 5, beams: 180, channels: 16, vertical_fov_deg: 45, max_range: 30}
  - {name: down, type: camera, position: [0.07, 0, -0.07], rpy_deg: [0, 90, 0], rate_hz: 10, width: 160, height: 120, fov_deg: 100}
