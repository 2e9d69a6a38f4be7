"""Work that is done between steps, at set ticks, however the steps are grouped."""

from typing import Protocol


class Rhythm(Protocol):
    due: float
    """The next tick at which `beat` is wanted; infinite for never."""

    def beat(self, tick: int) -> None:
        """It must move `due` past `tick`."""

    def restart(self) -> None:
        """The clock has gone back to tick 0."""
