version: 1
description: A BlueROV2 Heavy 5 m down in calm water with no bed.
world: open-water
vehicles:
  - {name: rov, model: bluerov2-heavy, position: [0, 0, -5]}
