# After the males of Scarus and Chlorurus. A figure with no source is our own estimate.
version: 1
description: Green and pink, in small groups that graze the reef.
length: [0.3, 0.5]                # most parrotfish are 30 to 50 cm long
speed: 1
top_speed: 3.2                    # Scarus schlegeli holds this for 30 minutes (Korsmeyer et al. 2002)
school: 4
separation: {radius: 2.3, weight: 1}
alignment: {radius: 2.5, weight: 0.5}
cohesion: {radius: 3, weight: 0.3}
following: 0.8
wandering: 0.35
habitat:
  depth: [0.5, 25]
  height: [0.2, 0.65]
  range: 7.4                      # Scarus iseri ranges over 172 square metres (Tamburello et al. 2015)
  on_coral: true
  grazing: 0.7
look:
  height: 0.3
  width: 0.14
  waist: 0.105
  snout: 0.85
  eye: 0.015
  tail: 0.25
  fork: 0.5
  dorsal: {span: [0.22, 0.74], height: 0.045}
  anal: {span: [0.5, 0.74], height: 0.042}
  pectoral: 0.18
  colors:
    back: [0.02, 0.36, 0.3]
    side: [0.03, 0.58, 0.42]
    belly: [0.15, 0.62, 0.68]
    scales: [0.8, 0.3, 0.42]
    fins: [0.85, 0.3, 0.38]
    pectoral: [0.35, 0.15, 0.6]
    tail: [0.03, 0.45, 0.6]
    rim: [0.03, 0.45, 0.9]
    iris: [0.9, 0.55, 0.08]
  marks:
    - {line: [[0.17, -0.035], [0.21, -0.025]], width: 0.07, color: [0.85, 0.65, 0.12], blur: 0.05}
    - {line: [[0.03, 0.04], [0.09, 0.075]], width: 0.05, color: [0.4, 0.25, 0.65], blur: 0.03}
    - {line: [[0.045, -0.055], [0.06, -0.005], [0.12, 0.015], [0.2, 0.03]], width: 0.018, color: [0.9, 0.3, 0.4]}
    - {line: [[0.13, 0.05], [0.2, 0.075]], width: 0.016, color: [0.9, 0.3, 0.4]}
    - {line: [[0, 0]], width: 0.055, color: [0.8, 0.88, 0.8], rim: [0.03, 0.4, 0.8]}
    - {line: [[0.85, 0.04], [0.98, 0.1]], width: 0.025, color: [0.85, 0.3, 0.45]}
    - {line: [[0.85, -0.04], [0.98, -0.1]], width: 0.025, color: [0.85, 0.3, 0.45]}
