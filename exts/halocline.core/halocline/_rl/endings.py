"""Episode termination and truncation reasons."""

from enum import IntEnum


class Ending(IntEnum):
    """The numbers in `info["ending"]`. All but NONE, END_OF_PIPE and TRUNCATED terminate an episode."""

    NONE = 0
    """The episode continues, or has reached its time limit."""
    FINISHED = 1
    """Equal to True, so a task's `ending` may return booleans."""
    STRAYED = 2
    COLLIDED = 3
    DIVERGED = 4
    BAD_ACTION = 5
    """An action that was given on the device held a NaN or an infinity."""
    END_OF_PIPE = 6
    """This truncates the episode: the vehicle could have gone on."""
    TRUNCATED = 7
    """A task's own reason to truncate the episode."""
