"""Procedural generation of worlds and props, written as USD."""
