version: 1
description: Flat calm water with no bed.
