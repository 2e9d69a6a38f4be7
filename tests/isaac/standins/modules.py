"""Isaac Sim's own extensions, and the modules and names that each brings."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace

from standins import desktop, events, simulation_manager, tensors, world

UPDATE = "omni.kit.app:update"
VERSIONS = {"5.1": "5.1.0", "6.0": "6.0.1"}


class IExt:
    pass


def kernel(kit):
    """What there is before any extension."""

    def logger(level):
        return lambda message: kit.log.append((level, message))

    return {
        "carb": {"log_info": logger("info"), "log_warn": logger("warning"), "log_error": logger("error")},
        "carb.eventdispatcher": {"get_eventdispatcher": lambda: kit.dispatcher},
        "carb.settings": {"get_settings": lambda: kit.settings},
        "carb.input": {
            "acquire_input_interface": lambda: kit.input,
            "GamepadInput": desktop.GamepadInput,
            "KeyboardEventType": desktop.KeyboardEventType,
            "KeyboardInput": desktop.KeyboardInput,
            "MouseEventType": desktop.MouseEventType,
        },
        "omni.ext": {"IExt": IExt},
        "omni.kit.app": {"get_app": lambda: kit.app, "GLOBAL_EVENT_UPDATE": UPDATE},
    }


def built_in(kit):
    """The modules of each extension."""
    is_5, release = kit.profile == "5.1", VERSIONS[kit.profile]

    def create_simulation_view(frontend_name, stage_id=-1):
        assert stage_id in (-1, kit.usd.get_stage_id())
        return tensors.SimulationView(kit, frontend_name)

    manager = {"IsaacEvents": simulation_manager.IsaacEvents, "SimulationManager": kit.manager}
    if not is_5:
        manager["SimulationEvent"] = simulation_manager.SimulationEvent
    timeline = {"get_timeline_interface": lambda: kit.timeline, "TimelineEventType": events.TimelineEventType}
    menus = {
        "MenuItemDescription": desktop.MenuItemDescription,
        "add_menu_items": kit.menus.add_menu_items,
        "remove_menu_items": kit.menus.remove_menu_items,
    }
    replicator = {
        "create": SimpleNamespace(render_product=kit.replicator.render_product),
        "orchestrator": SimpleNamespace(step=kit.replicator.step, set_capture_on_play=kit.replicator.capture_on_play),
        "AnnotatorRegistry": SimpleNamespace(get_annotator=kit.replicator.get_annotator),
    }
    extensions = {
        "isaacsim.core.simulation_manager": manager,
        "isaacsim.core.version": {"get_version": lambda: (release, "", *release.split("."), "", "", "")},
        "omni.appwindow": {"get_default_app_window": lambda: desktop.AppWindow(kit.headless)},
        "omni.kit.actions.core": {"get_action_registry": lambda: kit.actions},
        "omni.kit.menu.utils": menus,
        "omni.kit.viewport.utility": {"get_active_viewport": lambda: kit.viewport},
        "omni.replicator.core": replicator,
        "omni.timeline": timeline,
        "omni.usd": {"get_context": lambda: kit.usd, "StageEventType": events.StageEventType},
        **({"omni.isaac.core": {"World": world.World}} if is_5 else {}),
    }
    # The libraries that the last few bundle are the test environment's own.
    return {
        **{name: {name: names} for name, names in extensions.items()},
        "omni.physx.tensors": {"omni.physics.tensors": {"create_simulation_view": create_simulation_view}},
        **{name: {} for name in ("isaacsim.ros2.bridge", "omni.pip.compute", "omni.ui", "omni.warp.core")},
    }


class Installed:
    """Modules put into sys.modules, beside any real ones of `omni`."""

    def __init__(self):
        self._names = []

    def add(self, name, contents):
        parent, _, last = name.rpartition(".")
        if parent and parent not in sys.modules:
            try:
                importlib.import_module(parent)
            except ImportError:
                self.add(parent, {})
        module = sys.modules[name] = ModuleType(name)
        vars(module).update(contents, __path__=[], __spec__=ModuleSpec(name, None, is_package=True))
        if parent:
            setattr(sys.modules[parent], last, module)
        # `omni` stays, because a module that has imported it keeps it.
        if name != "omni":
            self._names.append(name)

    def remove(self):
        while self._names:
            parent, _, last = (name := self._names.pop()).rpartition(".")
            del sys.modules[name]
            if parent:
                delattr(sys.modules[parent], last)
