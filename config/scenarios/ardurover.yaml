version: 1
description: A BlueBoat on a calm lake 10 m deep, for ArduPilot's Rover. Run it with --ardupilot.
world: open-water
recording: {camera_rate_hz: 0}      # The autopilot would wait while each frame is rendered.
vehicles:
  - {name: boat, model: blueboat, position: [0, 0, 0], rpy_deg: [0, 0, 90], pilot: ardupilot}
props:
  - {name: bed, model: box, position: [0, 0, -10.5], size: [400, 400, 1], material: sand, color: [0.6, 0.55, 0.4]}
