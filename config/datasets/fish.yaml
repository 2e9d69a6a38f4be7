version: 1
description: For the reef. Fish by species, from close by.
views_per_scene: 40
outputs: [depth, instances, yolo]
camera: {fov_deg: [50, 75], white_balance: [0.5, 1]}
view: {aimed: 0.95, distance: [0.5, 3], pitch_deg: [-5, 35]}
fish: {abundance: [0.7, 1.5]}
labels:
  classes: {clownfish: clownfish, fusilier: fusilier, parrotfish: parrotfish, surgeonfish: surgeonfish, turtle: turtle}
