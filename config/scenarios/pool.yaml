version: 1
description: A BlueROV2 Heavy in the middle of a 25 m pool.
world: pool
vehicles:
  - {name: rov, model: bluerov2-heavy, position: [0, 0, -2]}
