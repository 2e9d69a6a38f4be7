"""Ray casting and nearest-point queries: BVHs, height fields and the scene that holds them."""
