version: 1
description: A BlueROV2 Heavy afloat over sand 10 m down, for ArduSub. Run it with --ardupilot.
world: open-water
water: {density: salt}
recording: {camera_rate_hz: 0}      # The autopilot would wait while each frame is rendered.
vehicles:
  # ArduSub takes the depth at which it starts for the surface.
  - {name: rov, model: bluerov2-heavy, position: [0, 0, -0.1], rpy_deg: [0, 0, 90], pilot: ardupilot}
props:
  - {name: bed, model: box, position: [0, 0, -10.5], size: [400, 400, 1], material: sand, color: [0.6, 0.55, 0.4]}
  - {name: gate, model: gate, position: [0, 12, -3], rpy_deg: [0, 0, 90]}
