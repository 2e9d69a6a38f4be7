"""Finding a pilot: a built-in or installed name, a class, or the FILE.py:CLASS or MODULE:CLASS that a user gives."""

import hashlib
import importlib
import inspect
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from halocline._autonomy.control.teleop import TeleopPilot
from halocline._autonomy.mission import MissionPilot
from halocline._autonomy.pilot import Pilot, PilotFactory, describe_exception
from halocline._bridges.ardupilot.pilot import SitlPilot
from halocline._bridges.ros.pilot import RosPilot
from halocline._errors import InputError, suggest
from halocline._runner.user_code import add_to_path, importing_from, late_import_clash
from halocline._spec.files import record_access, remap_path
from halocline._spec.scenario import PILOT_ENTRY_POINT, pilot_names

PilotSource = str | Pilot | Callable[[], Pilot] | PilotFactory
"""A name or FILE.py:CLASS or MODULE:CLASS; a class or another callable that makes a pilot; or one already made."""

_BUILT_IN: dict[str, type[Pilot]] = {
    "mission": MissionPilot,
    "teleop": TeleopPilot,
    "ros": RosPilot,
    "ardupilot": SitlPilot,
}
_FORMS = "VEHICLE=FILE.py:CLASS, VEHICLE=MODULE:CLASS or VEHICLE=NAME"


class PilotImportError(InputError):
    """A user's module raised an exception as it was imported."""

    def __init__(self, message: str, traceback: str = "") -> None:
        super().__init__(message)
        self.traceback = traceback


def parse_pilot_options(options: Sequence[str]) -> dict[str, str]:
    """The values of --pilot, by vehicle. Nothing is imported."""
    found: dict[str, str] = {}
    for option in options:
        vehicle, _, source = (part.strip() for part in option.partition("="))
        if not vehicle or not source:
            raise InputError(f"--pilot {option[:200]}: must be {_FORMS}.")
        if vehicle in found:
            raise InputError(f'--pilot: "{vehicle}" is given two pilots.')
        found[vehicle] = source
    return found


def pilot_file(source: str) -> Path | None:
    """The file that a FILE.py:CLASS names."""
    place = source.rpartition(":")[0]
    return Path(place).expanduser() if place.lower().endswith(".py") else None


def load_pilots(
    sources: Mapping[str, PilotSource], vehicles: Collection[str], caller: str = "--pilot"
) -> dict[str, PilotFactory | None]:
    """Each named vehicle's pilot. None stands for `none`."""
    if not isinstance(sources, Mapping):
        raise InputError(f'{caller}: expected a mapping from vehicles to pilots, such as {{"rov": MyPilot}}.')
    for vehicle in sources:
        if vehicle not in vehicles:
            raise InputError(f'{caller}: the scenario has no vehicle "{vehicle}". {suggest(str(vehicle), vehicles)}')
    made = [id(source) for source in sources.values() if isinstance(source, Pilot)]
    if len(set(made)) < len(made):
        raise InputError(f"{caller}: one pilot cannot fly two vehicles. Give its class, or make one for each.")
    files = (pilot_file(source) for source in sources.values() if isinstance(source, str))
    if clash := late_import_clash(
        {remap_path(file).resolve().parent for file in files if file and remap_path(file).is_file()}
    ):
        raise InputError(
            f'{caller}: two pilots each have a module "{clash[0]}", which {clash[1]} imports inside a function, so it '
            "could get the other's. Import it at the top of the file."
        )
    return {vehicle: load_pilot(source, f"{caller} {vehicle}") for vehicle, source in sources.items()}


def load_pilot(source: PilotSource, caller: str) -> PilotFactory | None:
    """Find a pilot, and check it as far as that can be done without making one. A file is read afresh each time."""
    if isinstance(source, PilotFactory):
        return source
    if isinstance(source, Pilot):
        return PilotFactory(_check_class(type(source), caller).__name__, lambda: source)
    if not isinstance(source, str):
        return _factory(source, caller)
    if ":" in source or source.lower().endswith(".py"):
        return _factory(_import_pilot(source, caller), caller)
    name = next((each for each in pilot_names() if each.lower() == source.lower()), None)
    if name is None:
        cure = f"{suggest(source, pilot_names())} Or give FILE.py:CLASS."
        raise InputError(f'{caller}: there is no pilot "{source[:200]}". {cure}')
    return find_pilot(name)


def find_pilot(name: str) -> PilotFactory | None:
    """A built-in or installed pilot, by a name that a scenario may hold."""
    if name == "none":
        return None
    if name in _BUILT_IN:
        return PilotFactory(name, _BUILT_IN[name])
    entry = entry_points(group=PILOT_ENTRY_POINT)[name]
    place = f'pilot "{name}" ({entry.value})'
    return PilotFactory(name, _factory(_importing(entry.load, place), place).make)


def _factory(found: Any, caller: str) -> PilotFactory:
    if not callable(found):
        raise InputError(f"{caller}: expected a subclass of halocline.Pilot, not {found!r:.60}.")
    if isinstance(found, type):
        _check_class(found, caller)
    name = getattr(getattr(found, "func", found), "__name__", type(found).__name__).strip("<>")
    try:
        inspect.signature(found).bind()
    except TypeError as error:
        raise InputError(f"{caller}: {name} is made with no arguments, but is {error}.") from None
    return PilotFactory(next((key for key, kind in _BUILT_IN.items() if kind is found), name), found)


def _check_class(kind: type, caller: str) -> type:
    if not issubclass(kind, Pilot):
        raise InputError(f"{caller}: {kind.__name__} is not a subclass of halocline.Pilot.")
    if kind.control is Pilot.control:
        raise InputError(f"{caller}: {kind.__name__} has no control(self, vehicle, time) method.")
    if inspect.iscoroutinefunction(kind.control) or inspect.isgeneratorfunction(kind.control):
        raise InputError(f"{caller}: {kind.__name__}.control is called at each step, so it cannot be async or yield.")
    return kind


def _import_pilot(source: str, caller: str) -> Any:
    place, _, name = (source, "", "") if source.lower().endswith(".py") else source.rpartition(":")
    if (path := pilot_file(f"{place}:")) is not None:
        module = _import_file(path, caller)
    elif all(part.isidentifier() for part in place.split(".")):
        # As `python -m` would, since an installed command's path lacks the working folder.
        add_to_path(Path.cwd())
        module = _importing(lambda: importlib.import_module(place), f"{caller}: {place}")
    else:
        raise InputError(f'{caller}: "{place[:200]}" is neither a .py file nor a module\'s name.')
    if not hasattr(module, name):
        own = (each for each in vars(module).values() if isinstance(each, type) and each.__module__ == module.__name__)
        cure = suggest(name, [each.__name__ for each in own if issubclass(each, Pilot)])
        raise InputError(
            f'{caller}: {place} has no pilot "{name}". {cure}' if name else f"{caller}: give {place}:CLASS. {cure}"
        )
    return getattr(module, name)


def _import_file(given: Path, caller: str) -> ModuleType:
    try:
        code = (path := remap_path(given).resolve()).read_bytes()
    except (OSError, ValueError) as error:
        raise InputError(f"{caller}: {given} cannot be read: {getattr(error, 'strerror', error)}.") from None
    record_access(given)
    # Its own name could be that of a module in use, such as `signal`.
    module = ModuleType(f"halocline_pilot_{hashlib.sha256(bytes(path)).hexdigest()[:12]}")
    module.__file__, sys.modules[module.__name__] = str(path), module
    with importing_from(path.parent):
        _importing(lambda: exec(compile(code, path, "exec", dont_inherit=True), vars(module)), f"{caller}: {given}")
    return module


def _importing(load: Callable[[], Any], place: str) -> Any:
    try:
        return load()
    except (Exception, SystemExit) as error:
        line, whole = describe_exception(error)
        has_frames = isinstance(error, SyntaxError) or line.endswith(")")
        raise PilotImportError(f"{place} cannot be imported: {line}.", whole if has_frames else "") from error
