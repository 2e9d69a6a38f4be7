"""Open-loop replay of a bag through the pilot. Its commands move nothing, so it follows the recorded track."""

from collections.abc import Callable

from halocline._errors import InputError
from halocline._onboard.pilot import Navigator, Timeline
from halocline._recording.playback import Bag, DamagedError

_DISORDER = 300_000_000
"""A message may be logged this much later than others with its stamp, and still be reordered [ns]."""


def timeline_for_bags() -> Timeline:
    return Timeline(hold=_DISORDER, lag=0)


def check_bag(navigator: Navigator, bag: Bag) -> None:
    heard = {feed.sensor for feed in navigator.wiring.feeds(bag.topics)}
    if obstacle := navigator.obstacle(heard, bag.topics):
        raise InputError(f"{bag.path}: {obstacle}.")


def replay(navigator: Navigator, bag: Bag, on_progress: Callable[[Navigator], None]) -> None:
    feeds = {(feed.topic, feed.type): feed for feed in navigator.wiring.feeds(bag.topics)}
    try:
        for key, filed, data in bag.messages(feeds):
            navigator.take([(feeds[key], data, filed)])
            on_progress(navigator)
            if navigator.stopped_by:
                break
    except DamagedError as error:
        navigator.stopped_by = "damage"
        navigator.faults.append(f"{bag.path} cannot be read beyond t = {navigator.time:.2f} s: {error}")
    navigator.catch_up(everything=True)
    navigator.stopped_by = navigator.stopped_by or "end of the bag"
