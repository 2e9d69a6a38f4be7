"""Subscriptions, and Kit's event dispatcher."""

from collections.abc import Callable

NAME = "halocline.isaac"


class Subscription:
    """Handle that keeps a callback registered until it is closed. The subscriber owns it, and closes it."""

    def __init__(self, *releases: Callable[[], object]) -> None:
        self._releases = list(releases)

    def close(self) -> None:
        while self._releases:
            self._releases.pop()()


def observe(event_name: str, callback: Callable[[], object]) -> Subscription:
    import carb.eventdispatcher

    guard = carb.eventdispatcher.get_eventdispatcher().observe_event(
        event_name=event_name, on_event=lambda _event: callback(), observer_name=NAME
    )
    return Subscription(guard.reset)


def observe_stage(kind: str, callback: Callable[[], object]) -> Subscription:
    import omni.usd

    return observe(omni.usd.get_context().stage_event_name(getattr(omni.usd.StageEventType, kind)), callback)
