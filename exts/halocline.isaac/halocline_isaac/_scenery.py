"""The water surface, daylight and lamps. They need only USD, so the core implements them."""

from halocline._sim.external.scene_sync import Scenery

__all__ = ["Scenery"]
