"""Readers of the map, as OctoMap's library and the console's page take it."""

import numpy as np
import octomap


def read_bt(data):
    tree = octomap.OcTree(1.0)
    tree.readBinary(data)
    return tree


def occupied_leaves(tree):
    return np.array([leaf.getCoordinate() for leaf in tree.begin_leafs() if tree.isNodeOccupied(leaf)])


def on_page(rows, first_size):
    """The cells' centres, and their size, as the console's page reads them."""
    shown, size = set(), first_size
    for *indices, state in np.frombuffer(rows, "<i2").reshape(-1, 4).tolist():
        if state == 2:
            shown, size = set(), first_size * 2 ** indices[0]
        else:
            (shown.discard if state else shown.add)(tuple(indices))
    return (np.array(list(shown)) + 0.5) * size, size
