"""Fish and other swimmers: boids flocking, habitat placement and swimming paths."""
