version: 1
world: reef
description: An example, whose observations are invented and whose photos are rendered.
observations: [colonies.csv, tapes.geojson, quadrats.csv]
