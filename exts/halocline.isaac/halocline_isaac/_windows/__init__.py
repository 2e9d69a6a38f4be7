"""The editor's two windows. They import nothing from Kit but omni.ui, and so can be drawn outside it."""

from halocline_isaac._windows.control import ControlWindow
from halocline_isaac._windows.pilot import PilotWindow

__all__ = ["ControlWindow", "PilotWindow"]
