version: 1
description: An imported ROV on its way over a surveyed slope.
world: survey.usdc
seed: 7
water: {type: II, current: [0.1, 0, 0], waves: {hs: 0.1, tp: 3}}
observations: notes.csv
props:
  - {name: crate, model: box, position: [4, 3, -4.5], size: [1, 0.5, 0.4]}
life:
  fish:
    snapper: {species: snapper.yaml, count: 12, position: [-3, 0, -3]}
vehicles:
  - name: rov
    model: rov.yaml
    position: [0, 0, -2]
    pilot: mission
    sensors:
      - {name: imu, type: imu, rate_hz: 50}
      - {name: compass, type: compass}
      - {name: pressure, type: pressure}
      - {name: dvl, type: dvl, position: [0, 0, -0.1], rpy_deg: [0, 90, 0]}
tasks:
  - {type: reach, position: [0.6, 0, -2], radius: 0.5}
rules: {time_limit: 20}
