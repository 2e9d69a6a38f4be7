# What `world: reef` brings besides its island. A scenario's own keys go over these.
version: 1
description: A coral island with a lagoon, in a clear tropical sea.
origin: {latitude_deg: -5.6, longitude_deg: 126.4}      # open water in the Banda Sea; the island is invented
sun: {time: "2026-10-15T10:30+09:00", cloud: 0.1}
wind: {speed: 4, direction_deg: 120}
water:
  density: salt
  type: I
  turbidity: 0.04
  snow: 15
  current: [0.03, 0.02, 0]
  temperature: {surface: 28.5, bottom: 24, thermocline_depth: 45, thermocline_thickness: 20}
  waves: {fetch: 3000}
life:
  fish: {fusilier: 1400, surgeonfish: 380, parrotfish: 120, clownfish: 100}
  swimmers:
    - {name: turtle, model: turtle}
