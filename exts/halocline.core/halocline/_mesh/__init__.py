"""Triangle meshes: primitives, repair, hydrostatics and sphere packing."""
