version: 1
description: A REMUS 100 runs four legs in a cross current, round a pillar that it is not told of.
world: open-water
dt: 0.005
water: {density: 1026, current: [0.1, 0.25, 0]}
vehicles:
  - {name: auv, model: remus100, position: [-50, -20, -3], pilot: mission}
props:
  - {name: bed, model: box, position: [0, 0, -15.5], size: [400, 400, 1], material: sand, color: [0.6, 0.55, 0.4], label: terrain}
  - {name: obstacle, model: cylinder, position: [-12, -20, -7], size: [6, 6, 16], jitter: [4, 1.5, 0]}
tasks:
  - {type: reach, position: [15, -20, -6], radius: 3}
  - {type: reach, position: [38, -2, -9], radius: 3}
  - {type: reach, position: [38, 28, -9], radius: 3}
  - {type: reach, position: [14, 44, -5], radius: 3}
rules: {time_limit: 150, ordered: true, max_collisions: 0}
