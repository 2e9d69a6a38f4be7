"""What a vehicle's camera shows as it comes into each room."""

from dataclasses import dataclass

from halocline._sensors.camera import Camera
from halocline._sensors.readings import CameraReading
from halocline._sim.vehicle import Vehicle
from halocline._stage.rooms import Room

_MOST_KEPT = 12


@dataclass(frozen=True)
class Arrival:
    room: Room
    frame: CameraReading


class Tour:
    def __init__(self, vehicle: Vehicle) -> None:
        cameras = [each for each in vehicle.sensors.values() if isinstance(each, Camera)]
        self.camera = max(cameras, key=lambda each: each._rotation_b[0, 0], default=None)
        """The one that looks most nearly ahead."""
        self.arrivals: dict[str, Arrival] = {}

    def enter(self, room: Room) -> None:
        wanted = room.name not in self.arrivals and len(self.arrivals) < _MOST_KEPT
        if wanted and self.camera is not None and (frame := self.camera.read()).valid[0]:
            self.arrivals[room.name] = Arrival(room, frame)
