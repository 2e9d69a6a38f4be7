version: 1
description: The coral island, with a BlueROV2 Heavy hovering over its south slope and nothing to do.
world: reef
vehicles:
  - name: rov
    model: bluerov2-heavy
    position: [0, -95, -2]
    rpy_deg: [0, 0, 20]
    sensors:
      - {name: front, type: camera, position: [0.22, 0, 0.03], rpy_deg: [0, 25, 0], width: 960, height: 540, white_balance: 1, exposure: 1.5, max_range: 40}
      - {name: fls, type: imaging-sonar, position: [0.23, 0, -0.1], rpy_deg: [0, 20, 0], max_range: 15}
