"""Rewrite a COLLADA document in map coordinates so that pycollada, which parses to float32, loses nothing.

trimesh multiplies the matrices of nested nodes in float64, so each large number is moved to a node of its own.
"""

from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from halocline._frames import Array
from halocline._mesh.mesh import bounds_of
from halocline._raycast.precision import far_offset

_TRANSLATIONS = {"translate": slice(0, 3), "matrix": slice(3, 12, 4)}
"""Where the translation is among each element's numbers."""
_TRANSFORMS = (*_TRANSLATIONS, "rotate", "scale", "lookat", "skew")


def recenter_collada(document: bytes) -> bytes:
    root = ElementTree.fromstring(document)
    offsets = {f"#{each.get('id')}": _recenter_geometry(each) for each in root.iterfind(".//{*}geometry")}
    for node in root.findall(".//{*}node"):
        for instance in node.findall("{*}instance_geometry"):
            if (offset := offsets.get(instance.get("url", ""), np.zeros(3))).any():
                node.remove(instance)
                _add_translated(node, offset).append(instance)
        _split_transforms(node)
    return bytes(ElementTree.tostring(root))


def _parse_numbers(element: Element) -> Array:
    return np.array((element.text or "").split(), dtype=np.float64)


def _format_numbers(numbers: Array) -> str:
    return " ".join(map(repr, numbers.ravel().tolist()))


def _tag(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _recenter_geometry(geometry: Element) -> Array:
    """Subtract an offset that is exact in float32 from the geometry's positions, and return it."""
    given = geometry.find(".//{*}vertices/{*}input[@semantic='POSITION']")
    sources = {f"#{each.get('id')}": each.find("{*}float_array") for each in geometry.iterfind(".//{*}source")}
    if given is None or (array := sources.get(given.get("source", ""))) is None:
        return np.zeros(3)
    if not len(points := _parse_numbers(array)) or len(points) % 3 or not np.isfinite(points).all():
        return np.zeros(3)
    points = points.reshape(-1, 3)
    if (offset := far_offset(bounds_of(points)).astype(np.float32).astype(np.float64)).any():
        array.text = _format_numbers(points - offset)
    return offset


def _add_translated(parent: Element, offset: Array) -> Element:
    node = ElementTree.SubElement(parent, parent.tag)
    ElementTree.SubElement(node, parent.tag.removesuffix("node") + "translate").text = _format_numbers(offset)
    return node


def _split_transforms(node: Element) -> None:
    """Nest one node for each transform, each preceded by the float32 rounding error of its translation."""
    transforms, remainders = [child for child in node if _tag(child) in _TRANSFORMS], []
    for each in transforms:
        shift = _parse_numbers(each)[_TRANSLATIONS[_tag(each)]] if _tag(each) in _TRANSLATIONS else np.zeros(3)
        remainders.append((shift, shift - shift.astype(np.float32)))
    if not any(len(shift) == 3 and far_offset(np.array([shift, shift])).any() for shift, _ in remainders):
        return
    contents, node[:] = [child for child in node if child not in transforms], []
    for each, (_, remainder) in zip(transforms, remainders, strict=True):
        node = ElementTree.SubElement(_add_translated(node, remainder), node.tag)
        node.append(each)
    node.extend(contents)
