version: 1
description: A BlueROV2 Heavy photographs a 50 m transect over the spurs and grooves of the reef's south slope.
world: reef
vehicles:
  - name: rov
    model: bluerov2-heavy
    position: [-25, -95, -1]
    pilot: mission
    sensors:
      - {name: imu, type: imu}
      - {name: compass, type: compass}
      - {name: pressure, type: pressure, position: [-0.17, 0, 0.03]}
      - {name: temperature, type: temperature, position: [-0.17, 0, 0.03]}
      - {name: dvl, type: dvl, position: [-0.15, 0, -0.165], rpy_deg: [0, 90, 0]}
      - {name: multibeam, type: multibeam, position: [0.05, 0, -0.165], rpy_deg: [0, 90, 0], rate_hz: 5}
      - {name: obstacle, type: multibeam, position: [0.23, 0, -0.05], rate_hz: 5, max_range: 8}
      - {name: foresight, type: multibeam, position: [0.23, 0, -0.1], rpy_deg: [0, 22, 0], rate_hz: 5, beams: 96, fov_deg: 90, max_range: 8}
      - {name: front, type: camera, position: [0.22, 0, 0.03], rpy_deg: [0, 20, 0], rate_hz: 10, white_balance: 1, exposure: 1.5, max_range: 40}
      - {name: down, type: camera, position: [0.15, 0, -0.165], rpy_deg: [0, 90, 0], rate_hz: 5, white_balance: 1}
tasks:
  - {type: reach, position: [29, -95], radius: 4, altitude: 1.5}
recording: {camera_rate_hz: 0.5}
rules: {time_limit: 400, max_collisions: 0}
