"""What the report plots, kept in bounded memory however long the run."""

import numpy as np

from halocline._frames import Array
from halocline._recording.trajectory import COLUMNS

_MOST_ROWS = 8000


class History:
    def __init__(self) -> None:
        self._rows: list[Array] = []
        self._seen, self._stride = 0, 1

    def add(self, row: Array) -> None:
        if self._seen % self._stride == 0:
            self._rows.append(row)
            if len(self._rows) > _MOST_ROWS:
                self._rows, self._stride = self._rows[::2], 2 * self._stride
        self._seen += 1

    def columns(self) -> dict[str, Array]:
        return dict(zip(COLUMNS, np.reshape(self._rows, (-1, len(COLUMNS))).T, strict=True))
