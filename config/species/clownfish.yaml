# After Amphiprion ocellaris. A figure with no source is our own estimate.
version: 1
description: Orange with three white bars, in families that keep to an anemone.
length: [0.06, 0.11]              # Amphiprion ocellaris reaches 11 cm (Wikipedia)
speed: 1.1
top_speed: 5
school: 4                         # A. percula lives as a pair and up to four others
separation: {radius: 1.6, weight: 1}
alignment: {radius: 2, weight: 0.1}
cohesion: {radius: 4, weight: 0.2}
following: 0.25
wandering: 1
habitat:
  depth: [0.5, 20]
  height: [0.04, 0.45]
  range: 0.6                      # its relative Dascyllus aruanus ranges over 1.1 square metres (Tamburello et al. 2015)
  host: anemone
  on_coral: true
look:
  height: 0.37
  width: 0.16
  waist: 0.125
  snout: 0.85
  eye: 0.032
  tail: 0.26
  fork: -0.9
  dorsal: {span: [0.26, 0.75], height: 0.095, taper: -0.55}
  anal: {span: [0.55, 0.74], height: 0.09}
  pectoral: 0.18
  colors:
    back: [0.85, 0.15, 0.005]
    side: [0.95, 0.22, 0.005]
    belly: [0.98, 0.32, 0.01]
    fins: [0.98, 0.27, 0.01]
    rim: [0.012, 0.01, 0.01]
    iris: [0.7, 0.2, 0.02]
  marks:
    - {line: [[0.2, 0.2], [0.24, 0.08], [0.24, -0.04], [0.2, -0.18]], width: 0.07, color: [0.92, 0.92, 0.92], rim: [0.012, 0.01, 0.01]}
    - {line: [[0.53, 0.27], [0.5, 0.1], [0.455, 0], [0.5, -0.08], [0.51, -0.2]], width: 0.085, color: [0.92, 0.92, 0.92], rim: [0.012, 0.01, 0.01]}
    - {line: [[0.81, 0.07], [0.8, 0], [0.81, -0.07]], width: 0.045, color: [0.92, 0.92, 0.92], rim: [0.012, 0.01, 0.01]}
