"""The bridge interface, and the interface of the run that hosts a bridge."""

from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import ArrayLike

from halocline._autonomy.types import VehicleParams
from halocline._sensors.base import Sensor
from halocline._sim.simulation import Simulation


@dataclass(frozen=True)
class MissionProgress:
    """The mission's progress and score."""

    time_limit: float | None
    """None where there is no task [s]."""
    score: float
    max_score: float
    tasks: tuple[tuple[str, bool], ...]
    """Each task's title, and whether it is done."""
    gates_passed: int
    collisions: int
    phases: dict[str, str]
    """The current phase of each vehicle's mission pilot."""
    ended_by: str | None


class BridgeHost(Protocol):
    """A run as a bridge sees it, on our clock or Isaac Sim's. Call it only from `open`, `on_reading` and `exchange`."""

    sim: Simulation
    lockstep_timeout: float
    """How long a bridge in lockstep may block the run, by the wall clock [s]. It may be infinite."""
    stopped_by: str | None
    """Once this is set, a bridge must wait no longer."""
    end_time: float
    """The latest time at which the run, or its mission, ends [s]. It may be infinite."""
    paused: bool
    bridges: list["Bridge"]

    def progress(self) -> MissionProgress: ...
    def vehicle_params(self, vehicle: str) -> VehicleParams: ...

    def pilot_of(self, vehicle: str) -> str:
        """The vehicle's pilot, as a scenario's `pilot` value. A bridge commands only its own vehicles."""

    def set_pilot(self, vehicle: str, pilot: str) -> None:
        """Hand a vehicle to another pilot, with its thrust at zero."""

    def steer(self, vehicle: str, sticks: ArrayLike | None) -> None:
        """Surge, sway, heave, roll, pitch and yaw, from -1 to 1, in the body frame. Held until changed.

        For a vehicle whose pilot is `teleop` or `ros`. With None, its actuators are left to whoever commands them.
        """

    def mark(self, vehicle: str) -> str:
        """Mark what lies under the vehicle, for its next mark task. Returns the outcome as text."""

    def pause(self, paused: bool) -> None: ...

    def advance(self, steps: int) -> None:
        """Take this many steps, once this call has returned, and then pause."""

    def restart(self) -> None:
        """Go back to time zero, once this call has returned."""


class Bridge:
    """Base class of a link to another program. Its failure is logged once, and does not end the run."""

    name: str
    """Its key in the summary."""
    failed = False
    """Whether it has failed for good; `describe` then says why."""
    period: float | None = None
    """`exchange` is called at every tick that is a multiple of this, rounded to at least one step [s]."""

    def open(self, host: BridgeHost) -> None:
        """Connect. Raises nothing for a cause outside the simulation, such as a busy port."""

    def wants(self, sensor: Sensor) -> bool:
        """Whether it needs this sensor's current sample. A sample that nothing needs is not computed."""
        return False

    def on_reading(self, sensor: Sensor, reading: Any) -> None:
        """Receive a reading. An RTX camera's comes some steps after its own time."""

    def exchange(self) -> None:
        """Send state and apply commands, after this tick's readings. While paused, it is called repeatedly."""

    def on_restart(self) -> None:
        """Called when the simulation has gone back to time zero."""

    def close(self) -> None:
        """Release every socket and thread. It may follow an `open` that failed."""

    @property
    def is_realtime(self) -> bool:
        """Whether the other program runs on the wall clock, so that the run must not be faster."""
        return False

    def describe(self) -> str:
        """Its state, in one short line."""
        raise NotImplementedError

    def report(self) -> Any:
        """Plain data for the summary."""
        raise NotImplementedError
