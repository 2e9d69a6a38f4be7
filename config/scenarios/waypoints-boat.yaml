version: 1
description: A BlueBoat runs a buoy course in wind and waves, round a barge that it is not told of.
world: open-water
dt: 0.005
daylight: 30000
water:
  current: [0, 0.1, 0]
  waves: {hs: 0.2, tp: 2.5, direction_deg: 70, components: 16}
wind: {speed: 6, direction_deg: 70, gust: 0.2}
vehicles:
  - {name: boat, model: blueboat, position: [0, 0, 0], pilot: mission}
props:                            # red to port and green to starboard of each waypoint
  - {name: red1, model: buoy, position: [34, 4, 0.15], size: &can [0.6, 0.6, 0.9], jitter: &swing [0.4, 0.4, 0]}
  - {name: green1, model: buoy, position: [38, -4, 0.15], size: *can, jitter: *swing, color: &green [0.02, 0.45, 0.08]}
  - {name: red2, model: buoy, position: [45, 17, 0.15], size: *can, jitter: *swing}
  - {name: green2, model: buoy, position: [54.5, 19, 0.15], size: *can, jitter: *swing, color: *green}
  - {name: red3, model: buoy, position: [30, 29, 0.15], size: *can, jitter: *swing}
  - {name: green3, model: buoy, position: [30, 38.5, 0.15], size: *can, jitter: *swing, color: *green}
  - {name: red4, model: buoy, position: [9.5, 22, 0.15], size: *can, jitter: *swing}
  - {name: green4, model: buoy, position: [6.5, 30, 0.15], size: *can, jitter: *swing, color: *green}
  - {name: obstacle, model: box, position: [17, 0, 0.3], size: [2.5, 6, 1.6], jitter: [3, 1.5, 0], jitter_yaw_deg: 20, color: [0.3, 0.12, 0.06], material: metal}
tasks:
  - {type: reach, position: [36, 0], radius: 3}
  - {type: reach, position: [50, 18], radius: 3}
  - {type: reach, position: [30, 34], radius: 3}
  - {type: reach, position: [8, 26], radius: 3}
rules: {time_limit: 150, ordered: true, max_collisions: 0}
recording: {camera_rate_hz: 0}
