"""Hand the solids that were read to check the starts on to the simulation, so that a stage is read once."""

from typing import Any

from pxr import Tf, Usd

from halocline._geometry.solids import Solid


class SolidsCache:
    """Emptied by any edit to the stage, and by its one use."""

    def __init__(self, stage: Any, solids: list[Solid]) -> None:
        self._stage = stage
        self._solids: list[Solid] | None = solids
        self._listener = Tf.Notice.Register(Usd.Notice.ObjectsChanged, self._clear, stage)

    def _clear(self, *notice: Any) -> None:
        self._solids = None
        self._listener.Revoke()

    def take(self, stage: Any) -> list[Solid] | None:
        solids = self._solids if stage == self._stage else None
        self._clear()
        return solids
