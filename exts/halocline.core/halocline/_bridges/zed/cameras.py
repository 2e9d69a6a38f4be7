"""The ZED cameras of a scenario, and the port of each."""

from dataclasses import dataclass

from halocline._bridges.zed.streamer import check_ports
from halocline._errors import InputError
from halocline._spec.scenario import Scenario
from halocline._spec.zed import ZED_TYPE, Mode, Rig


@dataclass(frozen=True)
class ZedCamera:
    vehicle: str
    sensor: str
    rig: Rig
    port: int
    ros_name: str
    """The sensor's name, with its vehicle's before it if another ZED has the same."""

    def __str__(self) -> str:
        return f"{self.vehicle}/{self.sensor}"


def find_cameras(scenario: Scenario, source: str, first_port: int) -> list[ZedCamera]:
    found = [(each.name, spec) for each in scenario.vehicles for spec in each.model.sensors if spec.type == ZED_TYPE]
    if not found:
        raise InputError(
            f"{source}: has no ZED. Add {{name: zed, type: {ZED_TYPE}}} to a vehicle's sensors, or try pool-zed."
        )
    check_ports(first_port, len(found))
    names = [spec.name for _, spec in found]
    return [
        ZedCamera(
            vehicle,
            spec.name,
            spec.rig or Rig.calibrated(Mode.among(spec.settings, spec.place)),
            first_port + 2 * index,
            spec.name if names.count(spec.name) == 1 else f"{vehicle}_{spec.name}",
        )
        for index, (vehicle, spec) in enumerate(found)
    ]
