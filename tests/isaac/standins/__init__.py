"""Strict stand-ins for Kit, in an Isaac Sim 5.1 and a 6.0 profile, over real PhysX.

They have only the calls that Halocline makes, and a module exists only while its extension is enabled. Where they
differ from Kit: an exception in a callback reaches the test, where Kit would log it; and PhysX reads the stage at Play
and sees no later edit.
"""

from standins.kit import PROFILES, Kit
from standins.replicator import Shot

__all__ = ["PROFILES", "Kit", "Shot"]
