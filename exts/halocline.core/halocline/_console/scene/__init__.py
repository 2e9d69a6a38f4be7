"""A world, packed for a page to draw."""
