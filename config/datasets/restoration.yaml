version: 1
description: The same view with and without water, in every type of water, for colour restoration and depth.
outputs: [clear, depth]
camera: {white_balance: 0, exposure: [0.9, 1.3]}
view: {aimed: 0.7, pitch_deg: [15, 70]}
water:
  type: [I, IA, IB, II, III, 1C, 3C, 5C]
  snow: [0, 150]
