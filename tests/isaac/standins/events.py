"""Listeners, which Kit drops when their handle is collected; the event dispatcher; and the timeline."""

import weakref
from enum import Enum, IntEnum


class Listener:
    def __init__(self, name, callback, order):
        self.name, self.callback, self.order = name, callback, order


class Handle:
    __slots__ = ("__weakref__", "_release")


class ObserverGuard(Handle):
    def reset(self):
        self._release()


class Subscription(Handle):
    def unsubscribe(self):
        self._release()


class Listeners:
    def __init__(self):
        self.all = ()

    def add(self, kind, name, callback, order=0):
        if not callable(callback):
            raise TypeError(f"{callback!r} is not callable")
        listener, handle = Listener(name, callback, order), kind()
        self.all = tuple(sorted((*self.all, listener), key=lambda each: each.order))
        handle._release = weakref.finalize(handle, self._remove, listener)
        return handle

    def _remove(self, listener):
        self.all = tuple(each for each in self.all if each is not listener)

    def call(self, *arguments):
        for listener in self.all:
            if listener in self.all:
                listener.callback(*arguments)


class Event:
    def __init__(self, name, payload):
        self.event_name, self.payload = name, payload


class Dispatcher:
    def __init__(self):
        self._listeners = {}

    def observe_event(self, *, event_name, on_event, observer_name="<python>", order=0):
        if not isinstance(event_name, str):
            raise TypeError(f"an event's name is a string, not {event_name!r}")
        return self._listeners.setdefault(event_name, Listeners()).add(ObserverGuard, observer_name, on_event, order)

    def dispatch_event(self, event_name, payload=None):
        if event_name in self._listeners:
            self._listeners[event_name].call(Event(event_name, payload))


class TimelineEventType(Enum):
    PLAY = 0
    PAUSE = 1
    STOP = 2

    def __int__(self):
        return self.value


class StageEventType(IntEnum):
    OPENED = 3
    CLOSING = 5
    CLOSED = 6


class TimelineStream:
    def __init__(self):
        self._listeners = {int(kind): Listeners() for kind in TimelineEventType}

    def create_subscription_to_pop_by_type(self, event_type, fn, order=0, name=None):
        return self._listeners[event_type].add(Subscription, name, fn, order)


class Timeline:
    """A change of state waits for the next update, or for `commit`."""

    def __init__(self, kit):
        self._kit, self._stream = kit, TimelineStream()
        self._state, self._pending = TimelineEventType.STOP, []

    def play(self):
        self._pending.append(TimelineEventType.PLAY)

    def pause(self):
        self._pending.append(TimelineEventType.PAUSE)

    def stop(self):
        self._pending.append(TimelineEventType.STOP)

    def commit(self):
        while self._pending:
            state = self._pending.pop(0)
            if state is self._state or (state is TimelineEventType.PAUSE and self.is_stopped()):
                continue
            self._state = state
            if state is TimelineEventType.STOP:
                self._kit.physics.unload()
            self._stream._listeners[int(state)].call(Event(state.name, {}))

    def is_playing(self):
        return self._state is TimelineEventType.PLAY

    def is_stopped(self):
        return self._state is TimelineEventType.STOP

    def get_timeline_event_stream(self):
        return self._stream
