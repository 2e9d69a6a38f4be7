version: 1
description: Stereo clips of 3 s with depth and poses, for odometry and tracking.
views_per_scene: 4
outputs: [stereo, depth, instances]
path: {frames: 30, rate_hz: 10, speed: [0.2, 0.6], kind: [orbit, ahead]}
view: {pitch_deg: [0, 40]}
