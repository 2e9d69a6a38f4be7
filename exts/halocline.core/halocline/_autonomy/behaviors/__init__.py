"""Behaviours: guidance, inspection, takeoff and landing."""
