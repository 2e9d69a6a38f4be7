"""Local planner: line-of-sight guidance along a leg, with Dijkstra detours on a rolling costmap."""

import math
from functools import cache

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import dijkstra

from halocline._autonomy.types import unit
from halocline._frames import Array

_WINDOW = 97
"""Cells across the search window, which is centred on the vehicle."""
_CELLS_IN_MARGIN = 4
_PROGRESS_GAIN = 0.8
"""The reward per metre of progress along the leg. Being under 1, it makes a detour rejoin the leg at a slant."""
_LETHAL = 300.0
_RING = np.array([unit(angle) for angle in np.linspace(0.0, math.tau, 16, endpoint=False)])


@cache
def _grid_edges(shape: tuple[int, ...]) -> tuple[Array, Array, Array]:
    """The 8-connected grid's edges in CSR form: lengths, column indices and row pointers."""
    x, y = np.divmod(np.arange(math.prod(shape)), shape[1])
    steps = np.array([(i, j) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j])
    to_x, to_y = x[:, None] + steps[:, 0], y[:, None] + steps[:, 1]
    inside = (np.minimum(to_x, to_y) >= 0) & (to_x < shape[0]) & (to_y < shape[1])
    lengths = np.broadcast_to(np.hypot(*steps.T), inside.shape)[inside]
    return (
        lengths,
        (to_x * shape[1] + to_y)[inside].astype(np.int32),
        np.append(0, inside.sum(1).cumsum()).astype(np.int32),
    )


def grid_graph(costs: Array, cell: float) -> csr_matrix:
    """The 8-connected graph of a costmap. An edge costs its length times the cost of the cell that it enters."""
    lengths, ends, rows = _grid_edges(costs.shape)
    return csr_matrix((cell * lengths * costs.ravel()[ends], ends, rows), shape=(costs.size, costs.size))


def distances_to_segment(points: Array, start: Array, end: Array) -> Array:
    line = end - start
    ratios = ((points - start) @ line / (line @ line + 1e-12)).clip(0.0, 1.0)
    return np.hypot(*(points - start - ratios[:, None] * line).T)


class LocalPlanner:
    """Planar planner for one leg. It keeps `margin` from obstacles where it can, and never plans within `radius`.

    `arrival` is the acceptance radius at the end, and the wider one that applies if an obstacle stands there.
    """

    def __init__(
        self, start: Array, end: Array, arrival: tuple[float, float], radius: float, margin: float, lookahead: float
    ) -> None:
        self._start, self._end, self.length = start, end, math.dist(start, end)
        self._axis = (end - start) / self.length if self.length > 1e-6 else np.array([1.0, 0.0])
        (self._acceptance, self._accept_wide), self._margin, self._lookahead = arrival, margin, lookahead
        self._cell = margin / _CELLS_IN_MARGIN
        self._lethal_radius = radius + 0.5 * self._cell
        self._rejoin = self._past = 0.0
        """Distances along the leg: where the detour ends, and the last obstacle that it must pass."""
        self._detour: float | None = None
        self.path = np.zeros((0, 2))
        self.blocked = False
        """Whether there is no way round."""
        self._end_occupied = False

    def has_arrived(self, distance: float) -> bool:
        return distance < (self._accept_wide if self._end_occupied or self.blocked else self._acceptance)

    @property
    def detouring(self) -> bool:
        return self._detour is not None

    def along_track(self, here: Array) -> float:
        return float((here - self._start) @ self._axis)

    def _lookahead_point(self, here: Array) -> float:
        offset = here - self._start
        across = abs(offset[0] * self._axis[1] - offset[1] * self._axis[0])
        return min(max(self.along_track(here) + max(self._lookahead, across), self._rejoin), self.length)

    def course(self, here: Array) -> float:
        if self._detour is not None:
            return self._detour
        x, y = self._start + self._lookahead_point(here) * self._axis - here
        return math.atan2(y, x)

    def update(self, here: Array, obstacles: Array) -> None:
        aim = self._lookahead_point(here)
        far = max(
            aim, min(self.along_track(here) + 4.0 * self._lookahead + self._margin, self.length - self._acceptance)
        )
        joint, end = self._start + aim * self._axis, self._start + far * self._axis
        if aim == self.length:
            joint = end = here + (joint - here) * max(1.0 - self._acceptance / (math.dist(here, joint) + 1e-9), 0.0)
        gaps = np.minimum(distances_to_segment(obstacles, here, joint), distances_to_segment(obstacles, joint, end))
        blocking = obstacles[gaps < self._margin * (1.0 if self.detouring else 0.85)]
        self._end_occupied = bool((np.hypot(*(obstacles - self._end).T) < self._margin).any())
        if len(blocking):
            self._past = max(self._past, float(((blocking - self._start) @ self._axis).min()), self.along_track(here))
            self._plan(here, obstacles)
        else:
            self._detour, self.path, self.blocked = None, np.zeros((0, 2)), False

    def _cells(self, points: Array, here: Array) -> Array:
        return np.rint((points - here) / self._cell).astype(int) + _WINDOW // 2

    def _distance_field(self, points: Array, here: Array) -> Array:
        """The distance transform of these points over the window."""
        cells, empty = self._cells(points, here), np.ones((_WINDOW, _WINDOW), bool)
        empty[tuple(cells[((cells >= 0) & (cells < _WINDOW)).all(axis=1)].T)] = False
        return np.full(empty.shape, 1e6) if empty.all() else distance_transform_edt(empty) * self._cell

    def _plan(self, here: Array, obstacles: Array) -> None:
        clearance, margin = self._distance_field(obstacles, here), self._margin
        costs = (
            1.0 + 12.0 * np.maximum(1.3 - clearance / margin, 0.0) ** 2 + _LETHAL * (clearance < self._lethal_radius)
        )
        if len(self.path):
            # Hysteresis: favouring the last plan prevents dithering between an obstacle's two sides.
            costs += 0.2 * np.minimum(self._distance_field(self.path, here) / (2.0 * margin), 1.0)
        totals, parents = dijkstra(grid_graph(costs, self._cell), indices=_WINDOW**2 // 2, return_predecessors=True)

        goals, alongs, extra = self._goals(here, clearance)
        best = int((totals[goals] + extra - _PROGRESS_GAIN * alongs).argmin())
        nodes = [int(goals[best])]
        while parents[nodes[-1]] >= 0:
            nodes.append(int(parents[nodes[-1]]))
        cells = np.column_stack(np.divmod(nodes[::-1], _WINDOW))
        self.path, self._rejoin = here + (cells - _WINDOW // 2) * self._cell, float(alongs[best])
        clearances = clearance[tuple(cells.T)]
        self.blocked = bool(clearances.min() < min(self._lethal_radius, clearances[0] - 0.5 * self._cell))
        # The last steps are finer than the grid.
        there = len(cells) == 1 or (len(cells) <= 3 and best >= len(goals) - 2 * len(_RING))
        x, y = self._end - here if there else self._shortcut(cells, clearances, clearance) - _WINDOW // 2
        self._detour = math.atan2(y, x)

    def _goals(self, here: Array, clearance: Array) -> tuple[Array, Array, Array]:
        """The nodes where a detour may end, the progress along the leg credited to each, and its terminal cost."""
        reach = _WINDOW * self._cell
        alongs = np.arange(self._past + self._margin, min(self.length, self._past + reach), self._cell)
        points = self._start + alongs[:, None] * self._axis
        points = np.vstack(
            [points, self._end + 0.8 * self._acceptance * _RING, self._end + 0.95 * self._accept_wide * _RING]
        )
        alongs = np.append(alongs, np.full(2 * len(_RING), self.length - self._acceptance))
        cells = self._cells(points, here)
        inside = cells.clip(0, _WINDOW - 1)
        extra = 3.0 * reach * (clearance[tuple(inside.T)] < self._margin)
        extra[-len(_RING) :] = 3.0 * reach + 8.0 * self._margin
        return inside @ (_WINDOW, 1), alongs, extra + 2.0 * self._cell * np.hypot(*(cells - inside).T)

    def _shortcut(self, cells: Array, clearances: Array, clearance: Array) -> Array:
        """Path shortcutting: the furthest cell whose straight line has the path's own clearance, or the margin."""
        ratios, steps = np.linspace(0.0, 1.0, 48), np.arange(len(cells))
        lines = np.rint(cells[0] + ratios[:, None, None] * (cells - cells[0])).astype(int)
        wanted = np.minimum(clearances[np.rint(ratios[:, None] * steps).astype(int)] - 0.5 * self._cell, self._margin)
        direct = (clearance[lines[..., 0], lines[..., 1]] >= wanted).all(axis=0)
        min_index = min(round(0.6 * self._lookahead / self._cell), len(cells) - 1)
        return cells[max(int(steps[direct].max(initial=0)), min_index)]
