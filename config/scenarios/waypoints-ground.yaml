version: 1
description: A rover drives along the lake's wooded shore, round a crate that it is not told of.
world: lake
dt: 0.005
daylight: 30000
vehicles:
  - {name: rover, model: rover, position: [-62.3, -8, 0], rpy_deg: [0, 0, 90], on_bed: true, pilot: mission}
props:
  - {name: obstacle, model: box, position: [-62.2, 1, 0.2], on_bed: true, size: [2.4, 1, 2], jitter: [0.4, 2, 0], jitter_yaw_deg: 15, color: [0.3, 0.2, 0.11], material: wood}
tasks:
  - {type: reach, position: [-62, 11, 0], on_bed: true, radius: 3}
  - {type: reach, position: [-57.5, 27, 0], on_bed: true, radius: 3}
  - {type: reach, position: [-50.5, 40, 0], on_bed: true, radius: 3}
  - {type: reach, position: [-59, 25, 0], on_bed: true, radius: 3}
rules: {time_limit: 150, ordered: true, max_collisions: 0}
recording: {camera_rate_hz: 0}
