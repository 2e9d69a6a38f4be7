"""The map's two forms, and the change from one to the other, against OctoMap's own library."""

from unittest.mock import patch

import numpy as np
import octomap
import pytest
from hypothesis import given
from hypothesis import strategies as st

from halocline._console.operator.voxel_stream import VoxelDeltaEncoder
from halocline._messages import occupancy_map, octree
from halocline._messages.occupancy_map import OctreeMap
from halocline._messages.octree import CellSet, decode, encode, encode_bt
from support.occupancy_map import occupied_leaves, on_page, read_bt

HEAD = np.array([0.1, 0.1, 3.5])


def triples(numbers, most=40):
    return st.lists(st.tuples(numbers, numbers, numbers), min_size=1, max_size=most).map(np.array)


def new_map(cell_size=None):
    return OctreeMap(np.zeros((1, 3)), cell_size)


def rows_of(array):
    return set(map(tuple, np.asarray(array).tolist()))


@given(triples(st.floats(-3, 3)))
def test_the_live_map_is_what_octomap_itself_writes_and_lists(points):
    mapped, tree = new_map(), octomap.OcTree(0.2)
    mapped.insert_points(points, HEAD)
    tree.insertPointCloud(points, HEAD, discretize=True)
    cells = mapped.occupied()
    assert (tree.getLabels(cells) == 1).all()
    assert len(cells) == sum(8 ** (16 - leaf.getDepth()) for leaf in tree.begin_leafs() if tree.isNodeOccupied(leaf))
    copy = read_bt(encode_bt(mapped.as_binary(), 0.2))
    assert mapped._tree.write() == tree.write() and copy.writeBinary() == tree.writeBinary() == mapped.as_bt()


def test_a_solid_block_that_octomap_prunes_to_one_leaf_keeps_all_its_cells():
    block, mapped = (np.mgrid[4:8, -4:0, 8:12].reshape(3, -1).T + 0.5) * 0.2, new_map()
    mapped.insert_points(block, HEAD)
    assert len(occupied_leaves(mapped._tree)) == 1
    assert rows_of(mapped.occupied().round(6)) == rows_of(block.round(6))


@given(st.lists(triples(st.integers(-(2**15), 2**15 - 1) | st.integers(-3, 3)), min_size=1, max_size=4))
def test_octomap_reads_a_set_of_cells_as_those_cells(batches):
    cells = CellSet()
    with patch.object(octree, "_MAX_RECENT", 10):
        for indices in batches:
            cells.add(encode(indices))
    expected, tree = rows_of(np.concatenate(batches)), read_bt(encode_bt(cells.as_binary(), 0.5))
    assert rows_of(np.floor(occupied_leaves(tree) / 0.5)) == rows_of(decode(cells.codes())) == expected
    assert len(cells) == tree.getNumLeafNodes() == len(expected)


@given(st.lists(st.tuples(triples(st.floats(-2, 2)), st.sampled_from([0, 7, 300, -7000, 2e5])), min_size=1, max_size=6))
def test_once_free_space_is_left_out_no_return_is_lost_however_many_or_far(pings):
    mapped, heard, rows = new_map(), np.zeros((0, 3)), b""
    page = VoxelDeltaEncoder(mapped)
    with patch.multiple(occupancy_map, MAX_NODES=0, MAX_CELLS=30):
        for points, east in pings:
            # Off the cells' faces, where single and double precision would disagree.
            points = (np.floor(points / 0.2) + 0.5) * 0.2 + [east, 0, 0]
            mapped.insert_points(points, HEAD + np.array([east, 0, 0]))
            heard, rows = np.concatenate([heard, points]), rows + page.delta()
    tree, size = read_bt(mapped.as_bt()), mapped.cell_size
    expected = rows_of(np.floor(heard / size))
    assert tree.getResolution() == size and len(expected) <= 30 and mapped.is_occupied(heard).all()
    for centers in (occupied_leaves(tree), mapped.occupied(), on_page(rows, 0.2)[0]):
        assert rows_of(np.floor(centers / size)) == expected
    if size > 0.2:
        assert len(rows_of(np.floor(heard / (size / 2)))) > 30 or np.abs(heard).max() > 32_000 * size / 2
        assert f"{size:g} m, not 0.2 m" in mapped.note


def test_a_survey_that_fills_the_tree_keeps_its_bed_and_a_restart_brings_free_space_back(monkeypatch):
    monkeypatch.setattr(occupancy_map, "MAX_NODES", 15_000)
    mapped, swath = new_map(), np.mgrid[0.1:1, -5.1:5:0.2, -5.1:-5].reshape(3, -1).T
    track = np.outer(0.2 * np.arange(100), [1, 0, 0])
    sizes = []
    for place in track:
        mapped.insert_points(place + swath, place + HEAD)
        sizes.append(mapped._tree.size())
    assert 10_000 < max(sizes) <= 15_000 and sizes[-1] == 0 and "no free space" in mapped.note
    bed = (track[:, None] + swath).reshape(-1, 3)
    assert rows_of(np.floor(occupied_leaves(read_bt(mapped.as_bt())) / 0.2)) == rows_of(np.floor(bed / 0.2))

    mapped.insert_points(swath + np.array([9000, 0, 0]), HEAD)
    assert mapped.cell_size == 0.4
    mapped.clear()
    mapped.insert_points(swath, HEAD)
    tree = read_bt(mapped.as_bt())
    assert mapped.note is None and tree.getResolution() == 0.2 and tree.getLabels(np.array([[0.1, 0.1, 0.1]])) == 0
    assert len(mapped.occupied()) == len(swath)


def test_a_ray_longer_than_octomaps_buffer_is_mapped():
    mapped = new_map(0.01)
    mapped.insert_points(np.full((1, 3), 300.005), np.full(3, -300.0))
    assert mapped.occupied() == pytest.approx(np.full((1, 3), 300.005))
