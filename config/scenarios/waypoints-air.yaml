version: 1
description: A quadcopter flies a circuit of the lake in gusts, round a tower that it is not told of, and lands.
world: lake
dt: 0.005
daylight: 30000
wind: {speed: 5, direction_deg: 110, gust: 0.25}
vehicles:
  - {name: quad, model: quadcopter, position: [-50, 8, 1.227], pilot: mission}
props:
  - {name: pad, model: box, position: [-50, 8, -3], size: [6, 6, 8]}
  - {name: obstacle, model: cylinder, position: [-30, 8, 1], size: [5, 5, 26], jitter: [4, 1.5, 0], color: [0.7, 0.7, 0.66]}
tasks:
  - {type: reach, position: [-10, 8, 6], radius: 3}
  - {type: reach, position: [-8, 36, 10], radius: 3}
  - {type: reach, position: [-44, 44, 13], on_bed: true, radius: 3}
  - {type: reach, position: [-45, 18, 6], radius: 3}
  - {type: land, prop: pad}
rules: {time_limit: 150, ordered: true, max_collisions: 0}
recording: {camera_rate_hz: 0}
