version: 1
description: A tiled pool, 25 m by 12.5 m and 5 m deep.
water:
  type: IB
  temperature: {surface: 26, bottom: 26}
