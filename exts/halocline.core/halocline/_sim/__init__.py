"""The simulation: scenario loading, the physics engine's step, and the public Simulation and Vehicle classes."""
