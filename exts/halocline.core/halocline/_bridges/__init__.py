"""Links from a simulation to other programs."""
