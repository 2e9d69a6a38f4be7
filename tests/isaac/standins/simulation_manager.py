"""isaacsim.core.simulation_manager, in both versions."""

import weakref
from enum import Enum
from typing import ClassVar

from standins.events import StageEventType, Subscription, TimelineEventType
from standins.tensors import SimulationView

NAME = "SimulationManager"
PLAY_SIMULATIONS = "/app/player/playSimulations"


class IsaacEvents(Enum):
    PHYSICS_READY = "isaac.physics_ready"
    PRE_PHYSICS_STEP = "isaac.pre_physics_step"
    POST_PHYSICS_STEP = "isaac.post_physics_step"


class SimulationEvent(Enum):
    PHYSICS_PRE_STEP = "isaacsim.simulation.physics_pre_step"
    PHYSICS_POST_STEP = "isaacsim.simulation.physics_post_step"


class _Interface:
    def __init__(self, kit):
        self._kit = kit

    def get_simulation_time_at_time(self, time):
        numerator, denominator = time
        physics = self._kit.physics
        return physics.frame_times.get(round(numerator * 60 / denominator), physics.time)


def _weakly(callback):
    if not hasattr(callback, "__self__"):
        return callback
    owner, name = weakref.proxy(callback.__self__), callback.__name__
    return lambda *arguments: getattr(owner, name)(*arguments)


class _Manager:
    _callbacks: ClassVar[dict] = {}

    @classmethod
    def _start(cls, kit):
        cls._kit, cls._simulation_manager_interface = kit, _Interface(kit)
        cls._callbacks, cls._next, cls._view, cls._gate = {}, 0, None, False
        stream = kit.timeline.get_timeline_event_stream()
        cls._own = [
            stream.create_subscription_to_pop_by_type(int(TimelineEventType.PLAY), cls._on_play, name=NAME),
            stream.create_subscription_to_pop_by_type(int(TimelineEventType.STOP), cls._invalidate, name=NAME),
            *(
                kit.dispatcher.observe_event(
                    event_name=kit.usd.stage_event_name(event), on_event=cls._forget, observer_name=NAME
                )
                for event in cls._forgets_on
            ),
        ]

    @classmethod
    def _on_play(cls, event):
        if cls._kit.settings.get(PLAY_SIMULATIONS):
            cls.initialize_physics()

    @classmethod
    def _invalidate(cls, event):
        if cls._view is not None:
            cls._view.invalidate()
        cls._view, cls._gate = None, False

    @classmethod
    def _forget(cls, event):
        cls._callbacks.clear()
        cls._next = 0

    @classmethod
    def _register(cls, callback, event, order):
        kit, callback = cls._kit, _weakly(callback)
        if event is IsaacEvents.PHYSICS_READY:
            handle = kit.dispatcher.observe_event(event_name=event.value, on_event=callback, order=order)
        else:
            listeners = kit.physics.before if "PRE" in event.name else kit.physics.after
            handle = listeners.add(Subscription, "<python>", lambda *given: cls._gate and callback(*given), order)
        cls._next += 1
        cls._callbacks[cls._next] = handle
        return cls._next

    @classmethod
    def _deregister(cls, number):
        assert not cls._kit.physics.stepping, "a listener was removed while the engine was calling them"
        return cls._callbacks.pop(number, None) is not None

    @classmethod
    def initialize_physics(cls):
        if cls._view is None:
            cls._kit.physics.step()
            cls._view = SimulationView(cls._kit, cls._frontend)
            cls._kit.physics.step()
            cls._gate = True
            cls._kit.dispatcher.dispatch_event(IsaacEvents.PHYSICS_READY.value, payload={})

    @classmethod
    def get_simulation_time(cls):
        return cls._kit.physics.time


class SimulationManager5(_Manager):
    _frontend, _forgets_on = "numpy", (StageEventType.OPENED,)

    @classmethod
    def get_physics_sim_view(cls):
        return cls._view

    @classmethod
    def register_callback(cls, callback, event, order=0, name=None):
        if not isinstance(event, IsaacEvents):
            raise Exception(f"there is no event {event} to register for")
        return cls._register(callback, event, order)

    @classmethod
    def deregister_callback(cls, callback_id):
        if not cls._deregister(callback_id):
            raise Exception(f"there is no callback with id {callback_id}")


class SimulationManager6(_Manager):
    _frontend, _forgets_on = "warp", (StageEventType.OPENED, StageEventType.CLOSED)

    @classmethod
    def _forget(cls, event):
        super()._forget(event)
        cls._invalidate(event)

    @classmethod
    def get_physics_simulation_view(cls):
        return cls._view

    @classmethod
    def register_callback(cls, callback, event, *, order=0, **kwargs):
        if not isinstance(event, IsaacEvents | SimulationEvent):
            raise ValueError(f"there is no event {event} to register for")
        return cls._register(callback, event, order)

    @classmethod
    def deregister_callback(cls, uid):
        if not (known := cls._deregister(uid)):
            cls._kit.log.append(("warning", f"there is no callback with uid {uid}"))
        return known
