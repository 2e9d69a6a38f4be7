version: 1
description: A rover with a lidar and an RGB-D camera, and no GPS, finds its way into every room of a generated house.
world: house
dt: 0.005
vehicles:
  - name: rover
    model: rover
    pilot: mission
    sensors:
      - {name: imu, type: imu, position: [0.011, 0, 0.064]}
      - {name: compass, type: compass}
      - {name: lidar, type: lidar, position: [0.05, 0, 0.31], rate_hz: 5, beams: 360, channels: 16, max_range: 20}
      - {name: front, type: camera, position: [0.1, 0, 0.4], rpy_deg: [0, -8, 0], rate_hz: 10, width: 640, height: 400, fov_deg: 90}
tasks:
  - {type: visit, room: centre}
  - {type: visit, room: living}
  - {type: visit, room: kitchen}
  - {type: visit, room: bathroom}
  - {type: visit, room: bedroom}
  - {type: visit, room: hall}
  - {type: visit, room: free-use}
  - {type: visit, room: office}
rules: {time_limit: 300, max_collisions: 0}
recording: {camera_rate_hz: 0.2}
