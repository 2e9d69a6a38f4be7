"""Co-simulation with an external physics solver and renderer, as in Isaac Sim."""
