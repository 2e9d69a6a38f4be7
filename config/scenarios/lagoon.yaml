version: 1
description: Sunlit shallows over sand, with a camera and two sonars to try `halocline render` on.
world: open-water
daylight: 50000
water:
  density: salt
  type: IB
  snow: 40
  current: [0.03, 0.05, 0]
  temperature: {surface: 27, bottom: 27}
  waves: {hs: 0.14, tp: 1.4, direction_deg: 30, spread_deg: 50, components: 64}
vehicles:
  - name: rov
    model: bluerov2-heavy
    position: [0, 0, -2.5]
    docked: true
    sensors:
      - {name: front, type: camera, position: [0.22, 0, 0.03], rpy_deg: [0, 12, 0], width: 640, height: 360, rate_hz: 30}
      - {name: fls, type: imaging-sonar, position: [0.23, 0, -0.1], rpy_deg: [0, 15, 0], max_range: 12}
      - {name: ping360, type: scanning-sonar, position: [0.1, 0, 0.17], max_range: 15}
  - {name: buddy, model: bluerov2-heavy, position: [2.3, -0.35, -2.9], rpy_deg: [0, 0, 140], docked: true, sensors: []}
props:
  - {name: sand, model: box, position: [0, 0, -4.5], size: [300, 300, 1], color: [0.55, 0.48, 0.35], material: sand, label: terrain}
  - {name: boulder, model: sphere, position: [3.4, 1.2, -3.8], size: [1.3, 1, 0.9], material: rock, label: boulder}
  - {name: block, model: box, position: [4.4, -1.7, -3.6], rpy_deg: [0, 0, 30], size: [0.8, 0.8, 0.8]}
  - {name: drum, model: cylinder, position: [5.8, 2.9, -3.72], rpy_deg: [0, 90, 60], size: [0.6, 0.6, 0.9], color: [0.7, 0.5, 0.05], material: metal, label: drum}
  - {name: gate, model: gate, position: [7.5, -0.2, -2.3], rpy_deg: [0, 0, 15], size: [0.12, 2.4, 1.8]}
  - {name: buoy, model: buoy, position: [4.6, -3.2, -1.9]}
