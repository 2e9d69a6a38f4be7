# What `world: house` brings besides its rooms. A scenario's own keys go over these.
version: 1
description: A furnished house of eight rooms, 15 m square, laid out by the seed.
daylight: 60                      # indoors, where the ceiling lights give the rest
sun: {cloud: 1}
water:
  level: -5                       # the floor is at 0, and the ceiling at 2.7
  type: IB
  temperature: {surface: 15, bottom: 15}
