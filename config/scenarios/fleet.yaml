version: 1
description: An AUV, a boat, a quadcopter and a rover share the lake, and the quadcopter lands on the moving boat.
world: lake
dt: 0.005
daylight: 30000
wind: {speed: 3, direction_deg: 60, gust: 0.2}
vehicles:
  - name: auv
    model: {extends: remus100, volume: 0.03105}       # trimmed for fresh water
    position: [-8, -26, -3]
    pilot: mission
  - {name: boat, model: blueboat, position: [-36, -4, 0], rpy_deg: [0, 0, 40], pilot: mission}
  - {name: quad, model: quadcopter, position: [-50, 8, 1.227], pilot: mission}
  - {name: rover, model: rover, position: [-62.3, -8, 0], rpy_deg: [0, 0, 90], on_bed: true, pilot: mission}
props:
  - {name: pad, model: box, position: [-50, 8, -3], size: [6, 6, 8]}
tasks:
  - {vehicle: auv, type: reach, position: [20, -22, -5], radius: 3}
  - {vehicle: auv, type: reach, position: [30, 5, -5], radius: 3}
  - {vehicle: auv, type: reach, position: [8, 28, -3], radius: 3}
  - {vehicle: boat, type: reach, position: [-18, 12], radius: 3}
  - {vehicle: boat, type: reach, position: [36, 22], radius: 3}
  - {vehicle: quad, type: reach, position: [-38, 24, 6], radius: 3}
  - {vehicle: quad, type: land, onto: boat, points: 500}
  - {vehicle: rover, type: reach, position: [-62, 11, 0], on_bed: true, radius: 3}
  - {vehicle: rover, type: reach, position: [-57.5, 27, 0], on_bed: true, radius: 3}
rules: {time_limit: 150, ordered: true, max_collisions: 0}
recording: {camera_rate_hz: 0}
