version: 1
description: A BlueROV2 Heavy with a ZED 2i, docked in the pool before blocks that are 1 to 5 m away.
world: pool
vehicles:
  - name: rov
    model: bluerov2-heavy
    position: [-0.24, 0, -4]      # which puts the eyes at x = 0
    docked: true
    sensors:
      - {name: imu, type: imu}
      - {name: pressure, type: pressure, position: [-0.17, 0, 0.03]}
      - {name: zed, type: zed2i, position: [0.25, 0, 0.05]}
props:
  - {name: block1, model: box, position: [1.15, -0.75, -4.4], size: [0.3, 0.4, 1.2], color: [0.7, 0.55, 0.3]}
  - {name: block2, model: box, position: [2.2, 1.25, -4.2], size: [0.4, 0.7, 1.6], color: [0.6, 0.6, 0.55]}
  - {name: block3, model: box, position: [3.25, -0.9, -4], size: [0.5, 0.9, 2], color: [0.4, 0.6, 0.35]}
  - {name: block4, model: box, position: [4.25, 1.1, -3.8], size: [0.5, 1.1, 2.4], color: [0.7, 0.5, 0.45]}
  - {name: block5, model: box, position: [5.25, 0, -3.5], size: [0.5, 6, 3], color: [0.65, 0.65, 0.6]}
