# After the powder blue surgeonfish, Acanthurus leucosternon. A figure with no source is our own estimate.
version: 1
description: Powder blue, in bands that graze the reef.
length: [0.17, 0.24]              # the blue tang is often about 20 cm
speed: 1.4
top_speed: 5
school: 20
separation: {radius: 2.2, weight: 1}
alignment: {radius: 2.6, weight: 1}
cohesion: {radius: 3, weight: 0.4}
following: 1
wandering: 0.4
habitat:
  depth: [0.5, 25]
  height: [0.12, 0.8]
  range: 7                        # from 1.9 m, for a watched A. lineatus, to 101 m, for a tagged Naso (Tamburello et al. 2015)
  on_coral: true
  grazing: 0.5
look:
  height: 0.44
  width: 0.11
  waist: 0.07
  snout: 0.5
  eye: 0.021
  tail: 0.33
  fork: 0.45
  dorsal: {span: [0.17, 0.76], height: 0.09, taper: -0.35}
  anal: {span: [0.38, 0.76], height: 0.08, taper: -0.35}
  pectoral: 0.19
  colors:
    back: [0.05, 0.27, 0.9]
    side: [0.1, 0.4, 0.95]
    belly: [0.18, 0.48, 0.95]
    fins: [0.8, 0.86, 0.92]
    dorsal: [0.98, 0.75, 0.01]
    pectoral: [0.9, 0.75, 0.1]
    tail: [0.8, 0.86, 0.92]
    rim: [0.55, 0.75, 0.95]
    iris: [0.12, 0.1, 0.08]
  marks:
    - {line: [[0.2, -0.07], [0.17, -0.2]], width: 0.13, color: [0.9, 0.9, 0.9]}
    - {line: [[0.1, 0.13], [0.11, 0.04], [0.03, -0.03]], width: 0.19, color: [0.012, 0.014, 0.035]}
    - {line: [[0.035, 0.02], [0.04, -0.06]], width: 0.012, color: [0.85, 0.85, 0.9]}
    - {line: [[0.77, 0], [0.81, 0]], width: 0.085, color: [0.98, 0.75, 0.01], blur: 0.02}
    - {line: [[1, 0.165], [0.87, 0.06], [0.865, 0], [0.87, -0.06], [1, -0.165]], width: 0.03, color: [0.012, 0.014, 0.035]}
    - {line: [[0.97, 0.11], [0.925, 0], [0.97, -0.11]], width: 0.018, color: [0.012, 0.014, 0.035]}
