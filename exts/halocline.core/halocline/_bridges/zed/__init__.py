"""Streaming a simulated ZED 2i into the ZED SDK, and checking what the SDK will make of it."""
