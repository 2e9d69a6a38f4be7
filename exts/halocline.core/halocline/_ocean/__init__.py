"""Ocean models: waves, tide, temperature, acoustics, optics and daylight."""
