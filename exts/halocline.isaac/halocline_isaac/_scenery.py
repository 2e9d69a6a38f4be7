"""The surface, the daylight and the lamps. USD is all that they need, so they are the core's."""

from halocline._sim.external.scene_sync import Scenery

__all__ = ["Scenery"]
