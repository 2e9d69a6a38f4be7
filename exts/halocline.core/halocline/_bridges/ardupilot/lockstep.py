"""Lockstep between one vehicle and its SITL: receive a frame of outputs, step, and reply with the state."""

import time
from collections.abc import Callable
from typing import Any

from halocline._bridges.ardupilot.link import Link
from halocline._bridges.ardupilot.mixer import Wiring
from halocline._bridges.ardupilot.protocol import Servos, write_state
from halocline._bridges.ardupilot.state import StateReader
from halocline._bridges.base import Host
from halocline._sim.vehicle import Vehicle, handle_of

PILOT = "ardupilot"
_GLANCE = 0.05
"""Between checks of whether the run has been stopped [s]."""
_SILENCE = 3.0
"""A wait this long is logged [s]."""
_PASSENGER_PATIENCE = 1.0
"""The timeout for an autopilot whose vehicle has another pilot [s]."""
_DEEPEST_START = 0.5


class AutopilotSeat:
    def __init__(self, vehicle: Vehicle, wiring: Wiring, port: int, tell: Callable[[str], None]) -> None:
        self.vehicle, self.wiring, self.port, self._tell = vehicle, wiring, port, tell
        self.reader = StateReader(vehicle)
        self.link: Link | None = None
        self.error: str | None = None
        self.is_flying = False
        """Whether ArduPilot controlled the vehicle at the last exchange."""
        self._handle = handle_of(vehicle)
        self._dt = self._handle.engine.scenario.dt
        self._warm_up_frames = round(wiring.profile.warm_up / self._dt)
        self._frames = self._session = self._clock = 0
        self._owed, self._absent, self._warming_up, self._rival_told = False, False, False, False
        self._pwm: tuple[int, ...] | None = None

    def say(self, text: str) -> None:
        self._tell(f'ArduPilot, "{self.vehicle.name}": {text}')

    def fail(self, cause: str) -> None:
        self.error = cause
        self.close()
        self.say(f"{cause} The simulation goes on without it.")

    def answer(self) -> None:
        """Reply to the last frame, after a step."""
        assert self.link is not None
        # Repeats that came during the step are answered by this reply, and must not get a second one.
        self.link.drain()
        owed, self._owed = self._owed, False
        if not owed or self.link.session != self._session:
            return
        # SITL adds its first timestamp to its uptime and cannot handle jumps, so it gets a clock of its own.
        self._clock += 1
        if (reply := write_state(self._clock * self._dt, self.reader.read())) is None:
            return self.fail("The vehicle's state is not finite, and would abort SITL.")
        self.link.send(reply)

    def listen(self, host: Host, since: float | None) -> None:
        """Get the frame for the next step. `since` is when the run began to wait; with None it does not block."""
        assert self.link is not None
        link, flying = self.link, host.pilot_of(self.vehicle.name) == PILOT
        if flying != self.is_flying:
            self.is_flying, self._pwm = flying, None
        if since is None:
            link.drain()
        elif not self._absent:
            self._wait(host, since)
        if (servos := link.take()) is not None:
            self._accept(servos)
        if link.has_rival and not self._rival_told:
            self._rival_told = True
            self.say(f"Two autopilots send to port {self.port}, and the newer flies. Give each SITL its own -I.")

    def _wait(self, host: Host, since: float) -> None:
        assert self.link is not None
        link, told = self.link, self.link.peer is None
        patience = host.patience if self.is_flying else min(host.patience, _PASSENGER_PATIENCE)
        while link.fresh is None and not host.stopped_by:
            waited = time.monotonic() - since
            link.wait(max(min(patience - waited, _GLANCE), 0.0))
            if link.fresh is None and waited >= patience:
                self._absent = True
                self._coast()
                return self.say(f"Nothing is heard on port {self.port}. Until it is, the run goes on with no outputs.")
            if link.fresh is None and waited > _SILENCE and not told:
                told = True
                self.say(f"The autopilot has gone silent. The run waits for it on port {self.port}.")

    def _accept(self, servos: Servos) -> None:
        assert self.link is not None
        if self.link.session != self._session:
            self._greet()
        self._frames += not self._owed
        self._owed, self._absent = True, False
        # By the count, not by our clock, so that an autopilot which is already up loses no time.
        self._warming_up = servos.frame < self._warm_up_frames
        pwm = () if self._warming_up else servos.pwm
        if self.is_flying and pwm != self._pwm:
            self._pwm, commands = pwm, self.wiring.commands(pwm)
            # They are already valid, and `Vehicle.command` would spend longer on checking them than the step takes.
            self._handle.command(commands)
            if self._handle.is_docked(0) and any(commands):
                self.vehicle.release()

    def _greet(self) -> None:
        assert self.link is not None and self.link.peer is not None
        news = "The autopilot has restarted" if self._session else f"Connected to {self.link.peer[0]}"
        self._session, self._clock = self.link.session, 0
        depth = self.reader.read().position[2]
        deep = f", {depth:.1f} m down. ArduSub takes the depth at which it starts for the surface"
        dives = self.wiring.firmware is not None and self.wiring.firmware.dives
        self.say(f"{news}{deep if dives and depth > _DEEPEST_START else ''}.")

    def _coast(self) -> None:
        self._pwm = None
        if self.is_flying:
            self.vehicle.command([0.0] * self.wiring.actuators)

    def restarted(self) -> None:
        self._pwm = None
        if self._session and not self._absent:
            self.say("The scene has gone back to its start. Restart SITL too, as its estimator follows no jump.")

    def close(self) -> None:
        if self.link is not None:
            self.link.close()
            self._coast()

    def describe(self) -> str:
        if self.error:
            return self.error
        if not self._session or self._absent:
            return f"waiting for SITL on port {self.port}"
        doing = "another pilot flies" if not self.is_flying else "warming up" if self._warming_up else "in lockstep"
        return f"{doing} on port {self.port}, {self._frames} frames"

    def report(self) -> dict[str, Any]:
        keys = ("repeats", "skipped", "restarts", "ignored")
        counts = {key: self.link.counts[key] if self.link else 0 for key in keys}
        return {"vehicle": self.vehicle.name, "port": self.port, "frames": self._frames, **counts, "error": self.error}
