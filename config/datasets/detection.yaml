version: 1
description: Only what a detector trains on, as JPEG, in many scenes.
views_per_scene: 10
outputs: [yolo]
camera: {width: 640, height: 480, fov_deg: [60, 100], format: jpg}
water:
  turbidity: [0, 0.1]
  snow: [0, 150]
