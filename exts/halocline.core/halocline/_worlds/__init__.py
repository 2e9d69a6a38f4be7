"""Generators, which write worlds and props as USD."""
