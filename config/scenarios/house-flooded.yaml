version: 1
description: A BlueROV2 Heavy searches every room of a sunken house, by its lamps and its sonar.
world: house
daylight: 15
water: {level: 6, snow: 80}
vehicles:
  - name: rov
    model: bluerov2-heavy
    pilot: mission
    sensors:
      - {name: imu, type: imu}
      - {name: compass, type: compass}
      - {name: pressure, type: pressure, position: [-0.17, 0, 0.03]}
      - {name: dvl, type: dvl, position: [-0.15, 0, -0.165], rpy_deg: [0, 90, 0]}
      - {name: obstacle, type: multibeam, position: [0.23, 0, -0.05], rate_hz: 5, max_range: 8}
      - {name: front, type: camera, position: [0.22, 0, 0.03], rpy_deg: [0, 20, 0], rate_hz: 10, width: 640, height: 400, fov_deg: 90, exposure: 2.5}
      - {name: fls, type: imaging-sonar, position: [0.23, 0, -0.1], rpy_deg: [0, 12, 0], rate_hz: 0.5, max_range: 8}
tasks:
  - {type: visit, room: centre}
  - {type: visit, room: living}
  - {type: visit, room: kitchen}
  - {type: visit, room: bathroom}
  - {type: visit, room: bedroom}
  - {type: visit, room: hall}
  - {type: visit, room: free-use}
  - {type: visit, room: office}
rules: {time_limit: 400, max_collisions: 0}
recording: {camera_rate_hz: 0.2}
