version: 1
description: An ROV finds the leak in a pipeline, marks it, and comes home through four gates.
world: lake
vehicles:
  - {name: rov, model: bluerov2-heavy, docked: true, pilot: mission}
rules: {time_limit: 900, ordered: true, max_collisions: 0}
tasks:
  - {type: mark, prop: pipeline, radius: 0.5, area: [-17, -36, 13, 36], points: 500}
  - {type: pass, prop: gate1, points: 100}
  - {type: pass, prop: gate2, points: 100}
  - {type: pass, prop: gate3, points: 100}
  - {type: pass, prop: gate4, points: 100}
  - {type: surface, prop: station, radius: 5, points: 100}
