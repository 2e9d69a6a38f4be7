"""Browser front ends: the operator console and the digital twin."""
