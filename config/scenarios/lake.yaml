version: 1
description: The lake, with a BlueROV2 Heavy docked at its station and nothing to do.
world: lake
vehicles:
  - {name: rov, model: bluerov2-heavy, docked: true}
