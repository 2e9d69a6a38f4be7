version: 1
views_per_scene: 2
outputs: [depth, yolo]
camera: {width: 32, height: 24, fov_deg: [60, 100]}
water: {type: [II, III]}
labels:
  classes: {litter: box, fish: snapper}
