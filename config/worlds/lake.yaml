# What `world: lake` brings besides its terrain. A scenario's own keys go over these, and its props beside these.
version: 1
description: A lake among hills, with a station, a leaking pipeline and four gates.
daylight: 1000                    # dusk, so that the lamps matter at the bottom
water:
  type: III
  snow: 60
  current: [0.02, 0.04, 0]
  waves: {hs: 0.08, tp: 1.8, direction_deg: 60, spread_deg: 30}
props:
  - name: station
    model: station
    position: [-40, -14, 0]
    sensors:                      # both watch the berth
      - {name: deck, type: camera, position: [1.8, 0, 1.9], rpy_deg: [0, 42, 0], rate_hz: 10}
      - {name: berth, type: camera, position: [1.85, -2.25, -1.3], rpy_deg: [0, -10, 58], rate_hz: 10}
  - name: pipeline
    model: pipeline
    position: [-2, 0, 0]
    rpy_deg: [0, 0, 90]
    size: [64, 6, 0.4]
    on_bed: true
    leak: true
    jitter: [4, 3, 0]
    jitter_yaw_deg: 10
  - {name: gate1, model: gate, position: [-17, 15, -5.5], rpy_deg: [0, 0, 200], jitter: [1.5, 1.5, 0.4], jitter_yaw_deg: 10}
  - {name: gate2, model: gate, position: [-25, 9, -4.5], rpy_deg: [0, 0, 230], jitter: [1.5, 1.5, 0.4], jitter_yaw_deg: 10}
  - {name: gate3, model: gate, position: [-29, 1, -5], rpy_deg: [0, 0, 260], jitter: [1.5, 1.5, 0.4], jitter_yaw_deg: 10}
  - {name: gate4, model: gate, position: [-30, -8, -3.5], rpy_deg: [0, 0, 255], jitter: [1.5, 1.5, 0.4], jitter_yaw_deg: 10}
