"""The stand-ins and the manifests, against Isaac Sim's source. ISAAC_SIM_SOURCE names one or more checkouts of it.

Kit's own modules are not in that source, so for those this can only check that Isaac Sim uses the same names.
"""

import ast
import inspect
import os
import re
import tomllib
from functools import cache
from pathlib import Path

import pytest
from standins import Kit, application, modules, simulation_manager
from standins.kit import EXTENSIONS
from standins.world import World

CHECKOUTS = [Path(folder) for folder in os.environ.get("ISAAC_SIM_SOURCE", "").split(os.pathsep) if folder]
NONE = pytest.param(None, marks=pytest.mark.skip(reason="ISAAC_SIM_SOURCE does not name a checkout of Isaac Sim"))
pytestmark = pytest.mark.parametrize("checkout", CHECKOUTS or [NONE], ids=str)


def profile_of(checkout):
    return {"5": "5.1", "6": "6.0"}[(checkout / "VERSION").read_text()[0]]


def extension(checkout, name):
    return next(iter(checkout.glob(f"source/*/{name}")), None)


def classes(checkout, name):
    files = (file for file in extension(checkout, name).rglob("*.py") if "tests" not in file.parts)
    nodes = (node for file in files for node in ast.parse(file.read_text()).body)
    return {node.name: node for node in nodes if isinstance(node, ast.ClassDef | ast.FunctionDef)}


def methods(node):
    return {each.name: each for each in node.body if isinstance(each, ast.FunctionDef)}


def signature(function):
    """Without annotations."""
    for argument in ast.walk(function.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    return f"({ast.unparse(function.args)})"


def check_signatures(stand_in, real):
    names = [name for name, _ in inspect.getmembers(stand_in, inspect.isroutine) if not name.startswith("_")]
    names += ["__init__"] * inspect.isfunction(stand_in.__init__)
    assert len(names) >= 4
    for name in names:
        function = getattr(stand_in, name)
        assert str(inspect.signature(getattr(function, "__func__", function))) == signature(real[name]), name


@cache
def words(checkout):
    return {word for file in checkout.glob("source/**/*.py") for word in re.findall(r"\w+", file.read_text())}


def test_simulation_manager_has_these_signatures_and_events(checkout):
    real, is_5 = classes(checkout, "isaacsim.core.simulation_manager"), profile_of(checkout) == "5.1"
    manager = simulation_manager.SimulationManager5 if is_5 else simulation_manager.SimulationManager6
    check_signatures(manager, methods(real["SimulationManager"]))
    assert "_simulation_manager_interface = None" in ast.unparse(real["SimulationManager"])
    assert ("SimulationEvent" in real) != is_5
    for events in [simulation_manager.IsaacEvents, *[simulation_manager.SimulationEvent] * (not is_5)]:
        for event in events:
            assert f"{event.name} = {event.value!r}" in ast.unparse(real[events.__name__])
    assert signature(classes(checkout, "isaacsim.core.version")["get_version"]) == "()"


def test_simulation_app_has_these_signatures_and_options(checkout):
    real = classes(checkout, "isaacsim.simulation_app")["SimulationApp"]
    check_signatures(application.APPS[profile_of(checkout)], methods(real))
    (defaults,) = (node.value for node in real.body if ast.unparse(node).startswith("DEFAULT_LAUNCHER_CONFIG"))
    assert ast.literal_eval(defaults).keys() >= application.OPTIONS


def test_world_has_these_signatures_and_omni_isaac_core_is_only_in_5(checkout):
    assert (extension(checkout, "omni.isaac.core") is not None) == (profile_of(checkout) == "5.1")
    if profile_of(checkout) == "5.1":
        real = classes(checkout, "isaacsim.core.api")
        check_signatures(World, methods(real["SimulationContext"]) | methods(real["World"]))


def test_every_dependency_is_an_extension_that_isaac_sim_has_or_depends_on(checkout):
    known = {folder.name for folder in checkout.glob("source/*/*")}
    for file in (*checkout.glob("source/*/*/config/extension.toml"), *checkout.glob("source/apps/*.kit")):
        known.update(re.findall(r'^"([\w.]+)"\s*=\s*\{', file.read_text(), re.MULTILINE))
        known.update(re.findall(r'^\s*"([\w.]+)-\d[^"]*",', file.read_text(), re.MULTILINE))
    # 5.1 imports this one without naming it in any manifest.
    if any("omni.kit.actions.core" in file.read_text() for file in checkout.glob("source/**/extension.py")):
        known.add("omni.kit.actions.core")
    manifests = list(EXTENSIONS.glob("*/config/extension.toml"))
    needed = {name for file in manifests for name in tomllib.loads(file.read_text())["dependencies"]}
    assert len(manifests) == 2 and needed - known == {"halocline.core"}
    with Kit(profile_of(checkout), bare=True) as kit:
        assert modules.built_in(kit).keys() <= known


def test_isaac_sim_uses_the_names_that_the_stand_ins_give_kit(checkout):
    with Kit(profile_of(checkout), bare=True) as kit:
        groups = [modules.kernel(kit), *modules.built_in(kit).values()]
        names = {name for group in groups for contents in group.values() for name in contents}
        objects = [kit.app, kit.extensions, kit.timeline, kit.usd, kit.dispatcher, kit.actions, kit.input]
        names |= {name for each in objects for name in dir(each) if not name.startswith("_")}
    # Isaac Sim never listens to the mouse. These three are from the type stubs of carb.input.
    assert names - words(checkout) <= {"MouseEventType", "subscribe_to_mouse_events", "unsubscribe_to_mouse_events"}
