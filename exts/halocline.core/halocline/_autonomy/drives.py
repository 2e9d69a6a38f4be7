"""Choose how to move a vehicle, from its data sheet."""

from halocline._autonomy.allocation import HEAVE, SURGE, controls
from halocline._autonomy.briefing import Airframe
from halocline._autonomy.control import Drive
from halocline._autonomy.flying import Flying
from halocline._autonomy.rolling import Rolling
from halocline._autonomy.steering import Steering


def hovers(airframe: Airframe) -> bool:
    """Whether it is an ROV: under water, and not relying on fins."""
    heaves = controls(airframe.wrenches, HEAVE, [SURGE, HEAVE])
    return airframe.medium == "underwater" and bool(airframe.channels) and (heaves or not airframe.fins.any())


def drive_for(airframe: Airframe) -> Drive:
    """For any vehicle but one that `hovers`."""
    if not airframe.channels:
        return Drive(airframe)
    return {"air": Flying, "ground": Rolling}.get(airframe.medium, Steering)(airframe)
