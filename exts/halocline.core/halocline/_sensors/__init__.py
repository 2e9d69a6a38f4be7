"""Sensor models. Each takes a `Sample` of the world and returns a plain reading."""
