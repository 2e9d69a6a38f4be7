version: 1
description: Targets on the bed at a grazing angle, for a forward-looking sonar, with a small picture beside each ping.
outputs: [sonar, depth]
camera: {width: 320, height: 180}
sonar: {model: oculus-m1200d, mode: low, max_range: 8, beams: 512, bins: 640}
view: {distance: [2.5, 6], pitch_deg: [12, 25], roll_deg: [-3, 3]}
water: {type: [IA, IB, II], turbidity: 0}   # So that the picture shows each target too, in any scenario.
objects: {count: [8, 14], models: [box, cylinder, sphere, bin], scale: [0.6, 1.2], floating: 0}
