version: 1
world: open-water
vehicles:
  - name: rov
    model: bluerov2-heavy
    position: [0, 0, -2]
    sensors:
      - {name: imu, type: imu, rate_hz: 50}
      - {name: compass, type: compass}
      - {name: pressure, type: pressure}
tasks:
  - {type: reach, position: [0.6, 0, -2], radius: 0.5}
rules: {time_limit: 2}
recording: {map: false}
