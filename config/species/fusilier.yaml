# After Caesio teres. A figure with no source is our own estimate.
version: 1
description: Blue and yellow, in fast schools in open water.
length: [0.2, 0.28]               # Caesio teres reaches 40 cm (Wikipedia); C. caerulaurea is usually under 25 cm (Fishes of Libong)
speed: 1.8
top_speed: 5
school: 150                       # they school in hundreds to thousands
separation: {radius: 2.1, weight: 1}   # looser than herring or saithe, which have 0.7 and 1.4 lengths cubed each (Pitcher and Partridge 1979)
alignment: {radius: 2.4, weight: 1.5}
cohesion: {radius: 2.7, weight: 0.4}
following: 1
wandering: 0.4
habitat:
  depth: [1, 25]
  height: [1.5, 10000]
  range: 12
look:
  height: 0.25
  width: 0.115
  waist: 0.055
  snout: 0.15
  eye: 0.022
  tail: 0.3
  fork: 1
  dorsal: {span: [0.27, 0.72], height: 0.055, taper: 0.85}
  anal: {span: [0.53, 0.72], height: 0.035, taper: 0.8}
  pectoral: 0.18
  colors:
    back: [0.02, 0.17, 0.7]
    side: [0.08, 0.42, 0.92]
    belly: [0.8, 0.82, 0.88]
    fins: [0.65, 0.72, 0.82]
    dorsal: [0.25, 0.4, 0.5]
    tail: [0.95, 0.72, 0.02]
    iris: [0.8, 0.78, 0.7]
  marks:
    - {line: [[0.38, 0.2], [0.6, 0.115], [0.8, 0.04], [0.92, 0]], width: 0.15, color: [0.95, 0.72, 0.02], blur: 0.025}
    - {line: [[0.265, -0.012]], width: 0.022, color: [0.01, 0.015, 0.04]}
