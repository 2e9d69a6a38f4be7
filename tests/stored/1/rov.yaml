# Imported from sub.urdf, for water of 1000 kg/m^3.
# It displaces 0.0174 m^3, though its hull holds 0.01822 m^3.
# Its thrusters were found by name, and push along their joint's axis or their own +x.
version: 1
hull: rov-hull.obj
collision: rov-collision.obj
visual: rov-visual.usdc
mass: 17.4
# That of its weight in water.
volume: 0.0174
center_of_mass: [0.005, 0, -0.03]
inertia: [0.2, 0.4, 0.5]
# Estimate: potential flow round the hull, wholly under.
added_mass:
  - [5.232, 0, 0, 0, 0.157, 0]
  - [0, 9.768, 0, -0.2928, 0, -0.04936]
  - [0, 0, 23.75, 0, 0.1187, 0]
  - [0, -0.2928, 0, 0.07157, 0, 0]
  - [0.157, 0, 0.1187, 0, 0.2377, 0]
  - [0, -0.04936, 0, 0, 0, 0.1122]
# Estimate: enough to still its bobbing and drifting.
linear_damping: [1.417, 2.299, 4.064, 0.3537, 0.542, 0.4287]
# Estimate: form drag and friction on the wet hull.
quadratic_damping: [22.48, 36.48, 64.48, 0.04777, 0.1906, 0.1209]
# Estimate: no real fins, but the lift of the hull, which keeps it on course.
fins:
  - {position: [0.23, 0, -0.03], direction: [0, 1, 0], area: 0.06105, aspect_ratio: 1, stall_deg: 40, limit_deg: 0}
  - {position: [-0.22, 0, -0.03], direction: [0, 1, 0], area: 0.06105, aspect_ratio: 1, stall_deg: 40, limit_deg: 0}
  - {position: [0.23, 0, -0.03], direction: [0, 0, 1], area: 0.1235, aspect_ratio: 1, stall_deg: 40, limit_deg: 0}
  - {position: [-0.22, 0, -0.03], direction: [0, 0, 1], area: 0.1235, aspect_ratio: 1, stall_deg: 40, limit_deg: 0}
# Estimate of thrust: T200s, where the source has "thruster_1", "thruster_2", "thruster_3", "thruster_4", "thruster_5",
#   "thruster_6", "thruster_7", "thruster_8". A command has that order.
thrusters:
  - {model: t200, position: [0.2, -0.15, -0.03], direction: [0.707388, 0.706825, 0]}
  - {model: t200, position: [0.2, 0.15, -0.03], direction: [0.707388, -0.706825, 0]}
  - {model: t200, position: [-0.2, -0.15, -0.03], direction: [-0.706969, 0.707244, 0]}
  - {model: t200, position: [-0.2, 0.15, -0.03], direction: [-0.706969, -0.707244, 0]}
  - {model: t200, position: [0.12, -0.2, 0], direction: [-0.000204, 0, 1]}
  - {model: t200, position: [0.12, 0.2, 0], direction: [-0.000204, 0, 1]}
  - {model: t200, position: [-0.12, -0.2, 0], direction: [-0.000204, 0, 1]}
  - {model: t200, position: [-0.12, 0.2, 0], direction: [-0.000204, 0, 1]}
# Estimate: stand-ins, enough for a pilot to navigate by, as the source has no sensors.
sensors:
  - {name: imu, type: imu, position: [0.005, 0, -0.03]}
  - {name: compass, type: compass, position: [0.005, 0, -0.03]}
  - {name: pressure, type: pressure, position: [0.005, 0, -0.03]}
  - {name: dvl, type: dvl, position: [0.005, 0, -0.075], rpy_deg: [0, 90, 0]}
  - {name: usbl, type: usbl, position: [0.005, 0, 0.075]}
