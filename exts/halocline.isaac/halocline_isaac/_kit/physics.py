"""Kit's timeline, and callbacks on the physics step."""

from collections.abc import Callable
from typing import Any, ClassVar

from halocline_isaac._kit.app import EXT_NAME, KitSubscription, observe, observe_stage


def _timeline() -> Any:
    import omni.timeline

    return omni.timeline.get_timeline_interface()


def _manager_module() -> Any:
    import isaacsim.core.simulation_manager

    return isaacsim.core.simulation_manager


def _is_version_6() -> bool:
    return hasattr(_manager_module(), "SimulationEvent")


def _commit(request: Callable[[], None]) -> None:
    request()
    # Stop's listeners free the scene, so from inside a step the change waits for the next update, as Kit's own do.
    if not _StepCallback.in_step:
        _timeline().commit()


def play() -> None:
    _commit(_timeline().play)


def pause() -> None:
    _commit(_timeline().pause)


def stop() -> None:
    _commit(_timeline().stop)


def is_playing() -> bool:
    return bool(_timeline().is_playing())


def is_stopped() -> bool:
    return bool(_timeline().is_stopped())


def physics_is_ready() -> bool:
    manager = _manager_module().SimulationManager
    view = manager.get_physics_simulation_view() if _is_version_6() else manager.get_physics_sim_view()
    return view is not None and bool(view.is_valid)


def warp_view() -> Any:
    """A view of the running simulation that returns Warp arrays."""
    if _is_version_6():
        return _manager_module().SimulationManager.get_physics_simulation_view()
    # The view that 5.1 shares is NumPy's or Torch's.
    import omni.physics.tensors
    import omni.usd

    view = omni.physics.tensors.create_simulation_view("warp", stage_id=omni.usd.get_context().get_stage_id())
    view.set_subspace_roots("/")
    return view


def simulation_time() -> float:
    return float(_manager_module().SimulationManager.get_simulation_time())


def frame_time(numerator: int, denominator: int) -> float:
    """The physics clock at a frame's reference time. Isaac Sim remembers 31 frames; for an older one it gives now."""
    # There is no public way to ask. Isaac Sim's own sensors use this one in both versions.
    clock = _manager_module().SimulationManager._simulation_manager_interface  # noqa: SLF001
    return float(clock.get_simulation_time_at_time((numerator, denominator)))


def on_physics_ready(callback: Callable[[], object]) -> KitSubscription:
    # Observed directly, since SimulationManager forgets its callbacks with each stage. The event that succeeds this
    # one in 6.0, SIMULATION_STARTED, is not sent to scripts that call initialize_physics themselves.
    return observe(_manager_module().IsaacEvents.PHYSICS_READY.value, callback)


def on_stop(callback: Callable[[], object]) -> KitSubscription:
    import omni.timeline

    stream = _timeline().get_timeline_event_stream()
    stopped = int(omni.timeline.TimelineEventType.STOP)
    return KitSubscription(
        stream.create_subscription_to_pop_by_type(stopped, lambda _: callback(), name=EXT_NAME).unsubscribe
    )


def before_step(callback: Callable[[float], object]) -> KitSubscription:
    return KitSubscription(_StepCallback(callback, before=True).close)


def after_step(callback: Callable[[float], object]) -> KitSubscription:
    return KitSubscription(_StepCallback(callback, before=False).close)


class _StepCallback:
    """Physics step callback, registered with SimulationManager for each run, from physics being ready until Stop.

    An id is never kept past the closing of its stage: 5.1 would raise on it.
    """

    in_step: ClassVar[bool] = False

    def __init__(self, callback: Callable[[float], object], before: bool) -> None:
        self._callback: Callable[[float], object] | None = callback
        self._before = before
        self._id: int | None = None
        self._subscriptions = [
            on_physics_ready(self._register),
            on_stop(self._deregister),
            observe_stage("CLOSING", self._deregister),
        ]
        if physics_is_ready():
            self._register()

    def _register(self) -> None:
        self._deregister()
        if _is_version_6():
            events = _manager_module().SimulationEvent
            event = events.PHYSICS_PRE_STEP if self._before else events.PHYSICS_POST_STEP
        else:
            events = _manager_module().IsaacEvents
            event = events.PRE_PHYSICS_STEP if self._before else events.POST_PHYSICS_STEP
        # A lambda, because a bound method is held weakly. 6.0 passes a context after dt.
        self._id = _manager_module().SimulationManager.register_callback(lambda dt, *_: self._call(dt), event)

    def _call(self, dt: float) -> None:
        if self._callback is not None:
            _StepCallback.in_step = True
            try:
                self._callback(dt)
            finally:
                _StepCallback.in_step = False

    def _deregister(self) -> None:
        if self._id is not None:
            known, self._id = self._id, None
            _manager_module().SimulationManager.deregister_callback(known)

    def close(self) -> None:
        self._callback = None
        if not _StepCallback.in_step:
            self._release()
            return
        # The engine is iterating over its listeners, so this one is disabled now and removed afterwards.
        import omni.kit.app

        self._subscriptions += [
            observe(omni.kit.app.GLOBAL_EVENT_UPDATE, self._release),
            on_stop(self._release),
            observe_stage("CLOSING", self._release),
        ]

    def _release(self) -> None:
        self._deregister()
        while self._subscriptions:
            self._subscriptions.pop().close()
