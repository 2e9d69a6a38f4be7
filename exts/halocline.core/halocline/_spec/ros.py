"""ROS settings: distribution, topic and frame remapping, TF and the command timeout."""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from halocline._spec.schema import Place, ReadWith, Within, describe, is_list, parse

_WORDS = r"[A-Za-z_]\w*(?:/[A-Za-z_]\w*)*"
_LONGEST_RULE, _MOST_RULES = 400, 1000


def _rules(pattern: str, example: str) -> ReadWith:
    """A parser of FROM:=TO remapping rules, stored as one string, which a USD attribute can hold."""

    def read(value: Any, place: Place) -> str:
        entries = [] if value is None else value if is_list(value) else [value]
        rules = [rule for entry in entries for rule in parse(str, entry, place).split()]
        Within(0, _MOST_RULES).check(tuple(rules), place)
        seen = set()
        for rule in rules:
            if len(rule) > _LONGEST_RULE or not re.fullmatch(pattern, rule, re.ASCII):
                place.fail(f'cannot hold {describe(rule)}. Write each as FROM:=TO, such as "{example}".')
            if (source := rule.partition(":=")[0]) in seen:
                place.fail(f'renames "{source}" twice.')
            seen.add(source)
        return " ".join(rules)

    return ReadWith(read)


@dataclass(frozen=True)
class RosSpec:
    distro: Literal["auto", "humble", "jazzy", "kilted", "lyrical"] = "auto"
    """Whose message definitions are used. `auto` follows ROS_DISTRO."""
    topics: Annotated[str, _rules(rf"/{_WORDS}:=/(?:{_WORDS})?", "/rov/imu:=/imu/data")] = ""
    """New names for topics and services, or for all that lie under a name."""
    frames: Annotated[str, _rules(rf"{_WORDS}:=(?:{_WORDS})?", "rov/base_link:=base_link")] = ""
    odom_tf: bool = False
    """Send the true pose as odom -> base_link, which otherwise belongs to the user's estimator."""
    latch_tf: bool = True
    """If false, fixed frames are republished on /tf, in place of /tf_static."""
    zed_topics: bool = False
    """Whether to publish zed-ros2-wrapper's topics in its place."""
    timeout: Annotated[float, Within(0.02, 1e6)] = 0.5
    """A command times out after this much simulated time [s]."""
    declination_deg: Annotated[float, Within(-180, 180)] = 0.0
    """How far east of true north a magnetic field points, when `halocline navigate` takes a heading from it."""
