"""Houses seen as pictures, drawn from their triangles by Pillow, which shares nothing with the generator."""

import itertools
from functools import cache

import numpy as np
from PIL import Image, ImageDraw
from scipy import ndimage

from halocline._spec.schema import ConfigPath
from halocline._spec.worlds import HouseSpec
from halocline._usd.read_geometry import read_solids
from halocline._usd.stage import WORLD, new_stage
from halocline._worlds.house.generator import MODELS, layout_of, plan_house
from halocline._worlds.house.shell import write_layout

PIXEL, MARGIN = 0.05, 1.0
CELLS = list(itertools.product((-2, 0, 2), repeat=2))
NEIGHBOURS = [(a, b) for a, b in itertools.combinations(CELLS, 2) if np.abs(np.subtract(a, b)).sum() == 2]
EVERY_MODEL = [(kind, name) for kind, names in MODELS.items() for name in names]


def plan(seed, spec=None, imports=None):
    return plan_house(spec or HouseSpec(), seed, imports or {}, ConfigPath("test"))


@cache
def model_solids(kind, name):
    stage = new_stage()
    write_layout(stage.GetPrimAtPath(WORLD), layout_of(kind, name))
    return read_solids(stage.GetPseudoRoot(), name)


def footprint(solids, size, heights):
    """Where any triangle that reaches between two heights lies, by x and y, over a plan about the origin."""
    corners = np.concatenate([solid.as_one_mesh().corners for solid in solids])
    corners = corners[(corners[..., 2].max(axis=1) > heights[0]) & (corners[..., 2].min(axis=1) < heights[1])]
    extent = np.add(size, 2 * MARGIN)
    image = Image.new("1", tuple(np.rint(extent / PIXEL).astype(int).tolist()))
    draw = ImageDraw.Draw(image)
    for triangle in np.unique(((corners[..., :2] * 0.99999 + extent / 2) // PIXEL).reshape(-1, 6), axis=0).tolist():
        draw.polygon(triangle, fill=1, outline=1)
    return np.array(image).T


def dilate(mask, radius):
    return ndimage.distance_transform_edt(~mask) * PIXEL <= radius


@cache
def model_mask(kind, name, heights, radius):
    return dilate(footprint(model_solids(kind, name), layout_of(kind, name).size, heights), radius)


def house_mask(placements, heights, radius):
    """Dilating a union is the same as joining the dilated parts, so each model is drawn and grown only once."""
    mask = np.zeros((round((15 + 2 * MARGIN) / PIXEL),) * 2, dtype=bool)
    for each in placements:
        own = np.rot90(model_mask(each.type, each.model, heights, radius), each.turns)
        i, j = np.subtract(pixel(2.5 * np.array(each.slot.middle)), np.array(own.shape) // 2)
        mask[i : i + own.shape[0], j : j + own.shape[1]] |= own
    return mask


def pixel(point):
    return tuple(np.rint((np.asarray(point) + 7.5 + MARGIN) / PIXEL).astype(int).tolist())


def outlines(placements):
    return [2.5 * np.array([np.min(each.slot.cells, 0) - 1, np.max(each.slot.cells, 0) + 1]) for each in placements]


def check_reachability(rooms, blocked):
    """`rooms` has the least and the greatest corner of each."""
    regions, _ = ndimage.label(~blocked)
    reached = regions == regions[pixel((0, 0))]
    assert not blocked[pixel((0, 0))] and not reached[0, 0], "it cannot start, or can get out"
    rooms = np.array(rooms)[..., :2]
    for a, b in NEIGHBOURS:
        between = 1.25 * np.add(a, b)
        if not ((rooms[:, 0] + 1 < between) & (between < rooms[:, 1] - 1)).all(axis=1).any():
            assert reached[pixel(between)], f"no door between {a} and {b}"
    for cell in CELLS:
        (i, j), (k, m) = pixel(2.5 * np.array(cell) - 1), pixel(2.5 * np.array(cell) + 1)
        assert reached[i:k, j:m].any(), f"no way into {cell}"
    return reached
