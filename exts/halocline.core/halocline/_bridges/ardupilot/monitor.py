"""A MAVLink monitor for an autopilot. It requests data and parameters, and commands nothing."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from halocline._bridges.ardupilot.firmware import load_firmwares
from halocline._bridges.ardupilot.mixer import MixerMapping
from halocline._errors import HaloclineError, InputError
from halocline._resources import import_optional

_SYSTEM_ID = 254
"""Our MAVLink system id. Not 255, the ground station's, whose silence must still trigger the failsafe."""
_REQUEST_INTERVAL = 1.0
_LINK_TIMEOUT = 5.0
_SERVO_INTERVAL_US = 200_000


@dataclass
class AutopilotStatus:
    heartbeats: int = 0
    system: int | None = None
    mode: str | None = None
    armed: bool | None = None
    servos: list[int] = field(default_factory=list)
    """Outputs 1 to 16 [us]."""
    parameters: dict[str, int] = field(default_factory=dict)
    """The autopilot's values of the parameters that select its frame and reverse its outputs."""
    warnings: list[str] = field(default_factory=list)


def _expected_parameters(mixer: MixerMapping) -> dict[str, float]:
    if mixer.firmware is None or mixer.frame is None:
        return {}
    expected = dict(mixer.frame.parameters)
    if reversal := mixer.firmware.reversal:
        expected |= {reversal.name.format(servo): reversal.usual for servo in mixer.frame.motors}
    return {name: mixer.profile.parameters.get(name, value) for name, value in expected.items()}


class MavlinkMonitor:
    def __init__(self, address: str, name: str, mixer: MixerMapping, log: Callable[[str], None]) -> None:
        # pymavlink would take anything else for a serial port, a log to play or a program to run.
        match = re.fullmatch(r"(?:udpin|udpout|tcp):[\w.-]+:(\d{1,5})", address)
        if not match or not 0 < int(match[1]) < 65536:
            raise InputError(f'--connect must be udpin:HOST:PORT, udpout:HOST:PORT or tcp:HOST:PORT, not "{address}".')
        self._mavutil = import_optional("pymavlink.mavutil", "ardupilot")
        try:
            self._link = self._mavutil.mavlink_connection(address, source_system=_SYSTEM_ID, retries=0)
        except OSError as error:
            raise HaloclineError(f"{address} cannot be opened: {error.strerror or error}.") from None
        self._name, self._mixer, self._log = name, mixer, log
        self.status = AutopilotStatus()
        self._heartbeat_at = self._requested_at = -_LINK_TIMEOUT
        self._expected = _expected_parameters(mixer)
        self._is_right_firmware = False

    def close(self) -> None:
        self._link.close()

    def watch(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while (now := time.monotonic()) < until:
            if now - self._requested_at > _REQUEST_INTERVAL:
                self._requested_at = now
                self._request()
            if (message := self._link.recv_match(blocking=True, timeout=min(until - now, 0.2))) is not None:
                self._handle(message)

    def describe(self) -> str:
        status, age = self.status, time.monotonic() - self._heartbeat_at
        if not status.heartbeats:
            return "No heartbeat yet."
        if age > _LINK_TIMEOUT:
            return f"No heartbeat for {age:.0f} s."
        used = max([*self._mixer.outputs, *(n for n, pulse in enumerate(status.servos, start=1) if pulse)])
        servos = " ".join(f"{pulse:4d}" for pulse in status.servos[:used]) or "not yet sent"
        armed = "armed" if status.armed else "disarmed"
        return f"Heartbeat {status.heartbeats} from system {status.system}   {status.mode}, {armed}   outputs {servos}"

    def _request(self) -> None:
        """Request data and parameters. This is repeated, as the autopilot may have restarted with others."""
        mav, codes = self._link.mav, self._mavutil.mavlink
        mav.heartbeat_send(codes.MAV_TYPE_GCS, codes.MAV_AUTOPILOT_INVALID, 0, 0, 0)
        if (system := self.status.system) is not None:
            interval = (codes.MAVLINK_MSG_ID_SERVO_OUTPUT_RAW, _SERVO_INTERVAL_US, 0, 0, 0, 0, 0)
            mav.command_long_send(system, 0, codes.MAV_CMD_SET_MESSAGE_INTERVAL, 0, *interval)
            for name in self._expected if self._is_right_firmware else ():
                mav.param_request_read_send(system, 0, name.encode(), -1)

    def _handle(self, message: Any) -> None:
        kind, status, codes = message.get_type(), self.status, self._mavutil.mavlink
        if status.system is None and kind == "HEARTBEAT" and message.autopilot == codes.MAV_AUTOPILOT_ARDUPILOTMEGA:
            status.system, self._requested_at = message.get_srcSystem(), -_LINK_TIMEOUT
        if message.get_srcSystem() != status.system:
            return
        if kind == "HEARTBEAT" and message.autopilot == codes.MAV_AUTOPILOT_ARDUPILOTMEGA:
            status.heartbeats, self._heartbeat_at = status.heartbeats + 1, time.monotonic()
            status.mode = self._mavutil.mode_string_v10(message)
            status.armed = bool(message.base_mode & codes.MAV_MODE_FLAG_SAFETY_ARMED)
            known = codes.enums["MAV_TYPE"].get(message.type)
            self._check_firmware(known.name if known else str(message.type))
        elif kind == "SERVO_OUTPUT_RAW" and message.port == 0:
            status.servos = [getattr(message, f"servo{number}_raw", 0) for number in range(1, 17)]
        elif kind == "PARAM_VALUE" and message.param_id in self._expected and abs(message.param_value) < 1e9:
            self._check_parameter(message.param_id, round(message.param_value))
        elif kind == "STATUSTEXT":
            self._log("Autopilot: " + "".join(filter(str.isprintable, str(message.text))))

    def _check_firmware(self, mav_type: str) -> None:
        theirs = next((each for each in load_firmwares() if mav_type in each.mav_types), None)
        title, ours = theirs.title if theirs else f"a {mav_type}", self._mixer.firmware
        self._is_right_firmware = ours is not None and theirs is ours
        if ours is None:
            self._warn(f"The autopilot is {title}, but {self._name} fits none of ArduPilot's frames.")
        elif theirs is not ours:
            self._warn(f"The autopilot is {title}, but {self._name} needs {ours.title}.")

    def _check_parameter(self, name: str, value: int) -> None:
        firmware, ours = self._mixer.firmware, self._mixer.frame
        assert firmware is not None and ours is not None
        self.status.parameters[name] = value
        if value != (expected := self._expected[name]):
            other = next((each for each in firmware.frames if each.parameters == ours.parameters | {name: value}), ours)
            self._warn(
                f"{name} is {value}{'' if other is ours else f' ({other.name})'}, but {self._name} needs {expected:g} "
                f"({ours.name}). Start SITL with --wipe and the file from `halocline ardupilot params`."
            )

    def _warn(self, text: str) -> None:
        if text not in self.status.warnings:
            self.status.warnings.append(text)
            self._log(f"Warning: {text}")
