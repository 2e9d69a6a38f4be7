"""OpenUSD reading and authoring: scenarios, geometry, materials, physics and lights."""
