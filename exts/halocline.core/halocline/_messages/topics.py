"""ROS topics, command endpoints and services, and the remapping of their names."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from halocline._errors import InputError, suggest
from halocline._messages.ros import RosMessage, nanoseconds, typestore
from halocline._sensors.base import Sensor


@dataclass(frozen=True)
class TopicFormat:
    """One ROS message format for a sensor's readings."""

    suffix: str
    """What its topic adds to the sensor's."""
    type: str
    build: Callable[[Any, Any, Any], Any]
    """Builds a message from a reading, its sensor and a header; or returns None when there is nothing to send."""
    frame: str = ""
    """What its frame adds to the sensor's."""
    recorded: bool = False


class CdrEncoder:
    """A CDR serialiser that caches the last reading's bytes, so that the node, rosbridge and the bag share them."""

    def __init__(self, kind: str, build: Callable[[Any], Any], distro: str) -> None:
        self._kind, self._build, self._store = kind, build, typestore(distro)
        self._reading: Any = None
        self._data: bytes | None = None

    def __call__(self, reading: Any) -> bytes | None:
        if reading is not self._reading:
            content = self._build(reading)
            self._data = None if content is None else bytes(self._store.serialize_cdr(content, self._kind))
            self._reading = reading
        return self._data


@dataclass(frozen=True, eq=False)
class Topic:
    name: str
    type: str
    frame: str
    rate_hz: float
    encode: CdrEncoder
    recorded: bool = False
    latched: bool = False
    emulated_zed: Sensor | None = None
    """The ZED whose wrapper would send this."""

    def message(self, reading: Any) -> RosMessage | None:
        data = self.encode(reading)
        return None if data is None else RosMessage(self.name, self.type, nanoseconds(reading.time), data, self.latched)


@dataclass(frozen=True)
class Endpoint:
    """A subscribed command topic, or a service."""

    name: str
    type: str
    action: str
    vehicle: str = ""
    part: Any = None
    """Which thruster or lamp."""


class Remapper:
    """Name remapping by `ros.topics` or `ros.frames`. A rule renames a name and all under it; the longest wins."""

    def __init__(self, rules: str, key: str) -> None:
        self._rules = dict(rule.split(":=") for rule in rules.split())
        self._key, self._seen = key, set[str]()

    def __call__(self, name: str, suffix: str = "") -> str:
        """Remap a name. A suffixed frame, such as an optical one, follows its base frame unless it has a rule."""
        if suffix:
            self._seen.add(name + suffix)
            return self(name + suffix) if name + suffix in self._rules else self(name) + suffix
        stems = [name[:end] for end in range(len(name), 0, -1) if end == len(name) or name[end] == "/"]
        self._seen.update(stems)
        for stem in (stem for stem in stems if stem in self._rules):
            renamed = self._rules[stem].rstrip("/") + name[len(stem) :]
            if not renamed:
                raise InputError(f'{self._key}: "{stem}:={self._rules[stem]}" leaves "{name}" with no name.')
            return renamed if name.startswith("/") else renamed.lstrip("/")
        return name

    def check_all_used(self, under: str = "") -> None:
        for source in (each for each in self._rules.keys() - self._seen if not under or each.startswith(f"{under}/")):
            shortest = sorted(self._seen, key=lambda name: (len(name), name))
            hint = suggest(source, shortest)
            hint = hint if hint.startswith("Did") else suggest(source, shortest[:8])
            raise InputError(f'{self._key}: there is no "{source}" to rename. {hint}')


def check_distinct(names: Iterable[str], what: str, key: str) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise InputError(f'two {what} would be called "{name}". Rename the sensor or vehicle, or change {key}.')
        if len(name) > 240:
            raise InputError(f'{key}: "{name[:40]}..." is over the 240 characters that ROS allows.')
        seen.add(name)
