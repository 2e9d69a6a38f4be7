version: 1
description: A quadcopter on a quay 1 m over the water, for ArduPilot's Copter. Run it with --ardupilot.
world: open-water
dt: 0.00125                         # Copter does not arm at less than 800 Hz.
recording: {camera_rate_hz: 0}      # The autopilot would wait while each frame is rendered.
vehicles:
  - {name: copter, model: quadcopter, position: [0, 0, 1.227], rpy_deg: [0, 0, 90], pilot: ardupilot}
props:
  - {name: quay, model: box, position: [0, 0, 0], size: [60, 60, 2], material: concrete, color: [0.5, 0.5, 0.48]}
