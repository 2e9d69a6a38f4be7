"""URDF importer: the robot as one rigid body, with every joint at zero."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np

from halocline._dynamics.builder import Lump
from halocline._errors import suggest
from halocline._frames import Array, matrix_from_rpy, transform
from halocline._importers import gazebo
from halocline._importers.asset import MAX_TRIANGLES, THRUSTER, Asset, Fitting, kind_named, named_fitting
from halocline._importers.packages import Packages
from halocline._importers.xmlfiles import Element, read_xml, unexpanded
from halocline._mesh import primitives
from halocline._mesh.mesh import GREY, Mesh
from halocline._spec.schema import Offset, Within, describe
from halocline._spec.vehicle import UNITS, MeshFile
from halocline._usd.mesh_files import Geometry, load_shape

MAX_LINKS = 2000
_Size = Annotated[float, Within(0, 1e3)]
_Moment = Annotated[float, Within(-1e15, 1e15)]
_Factor = Annotated[float, Within(-1e6, 1e6)]
_SIDES = 64


def read_urdf(path: Path, packages: Sequence[str], units: str | None, up: str | None) -> Asset:
    """`units` and `up` are those of its mesh files."""
    robot = read_xml(path)
    for element in robot.walk():
        if element.tag.startswith("xacro:") or any("${" in v or "$(" in v for v in element.attributes.values()):
            raise unexpanded(element.source, path)
    if robot.tag != "robot":
        robot.fail("is not <robot>, so this is not a URDF.")
    links = _links(robot)
    poses, joints = _assembled(robot, links)
    asset = Asset()
    reader = _Shapes(robot, asset, Packages(path, packages), units, up)
    for name, link in links.items():
        for kind in ("visual", "collision"):
            for each in link.all(kind):
                getattr(asset, kind).extend(reader.read(each, poses[name]))
        asset.lumps += [lump for each in link.all("inertial")[:1] if (lump := _lump(each, poses[name])).mass]
    if moving := sum(joint.attributes.get("type", "fixed").lower() != "fixed" for joint in joints.values()):
        asset.notes.append(f"{moving} joint(s) that can move are fixed at zero.")
    _add_fittings(asset, robot, poses, joints)
    gazebo.add_buoyancy(asset, robot, poses)
    return asset


def _links(robot: Element) -> dict[str, Element]:
    if not 0 < len(robot.all("link")) <= MAX_LINKS:
        robot.fail(f"has {len(robot.all('link'))} links, but needs from 1 to {MAX_LINKS}.")
    links: dict[str, Element] = {}
    for link in robot.all("link"):
        if links.setdefault(link.get("name"), link) is not link:
            link.fail(f"repeats the name {describe(link.get('name'))}.")
    return links


def _assembled(robot: Element, links: dict[str, Element]) -> tuple[dict[str, Array], dict[str, Element]]:
    """Each link's pose in the root's frame, parents first, and each link's parent joint."""
    joints: dict[str, Element] = {}
    children = defaultdict(list)
    for joint in robot.all("joint"):
        for end in (joint.needed("parent"), joint.needed("child")):
            if (name := end.get("link")) not in links:
                end.fail(f"names no link: {describe(name)}. {suggest(name[:100], list(links)[:200])}")
        if joints.setdefault(name, joint) is not joint:
            joint.fail(f"gives {describe(name)} a second parent, but a URDF must be a tree.")
        children[_parent(joint)].append(name)
    order = [name for name in links if name not in joints]
    if len(order) > 1:
        links[order[1]].fail(f"{describe(order[1])} is not joined to {describe(order[0])}. Add a joint.")
    poses = {name: np.eye(4) for name in order}
    for parent in order:
        for child in children[parent]:
            # A vehicle's pose in the world is not part of the vehicle.
            standing = parent == order[0] == "world" and len(children[parent]) == 1
            poses[child] = np.eye(4) if standing else poses[parent] @ _origin(joints[child])
            order.append(child)
    for name in (name for name in links if name not in poses):
        joints[name].fail(f"hangs {describe(name)} from a circle of joints, but a URDF must be a tree.")
    return poses, joints


def _parent(joint: Element) -> str:
    return joint.needed("parent").get("link")


def _triple(element: Element | None, name: str, default: Sequence[float], kind: object = Offset) -> Array:
    return element.numbers(name, 3, kind) if element and element.attributes.get(name) else np.array(default, float)


def _origin(element: Element) -> Array:
    origin = element.first("origin")
    return transform(_triple(origin, "xyz", (0, 0, 0)), matrix_from_rpy(_triple(origin, "rpy", (0, 0, 0))))


def _lump(inertial: Element, link: Array) -> Lump:
    pose, tensor = link @ _origin(inertial), inertial.first("inertia")
    xx, xy, xz, yy, yz, zz = (
        tensor.number(key, _Moment) if tensor and key in tensor.attributes else 0.0
        for key in ("ixx", "ixy", "ixz", "iyy", "iyz", "izz")
    )
    inertia = pose[:3, :3] @ np.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]]) @ pose[:3, :3].T
    return Lump(inertial.needed("mass").number("value", Annotated[float, Within(0, 1e9)]), pose[:3, 3], inertia)


class _Shapes:
    def __init__(self, robot: Element, asset: Asset, packages: Packages, units: str | None, up: str | None) -> None:
        self._asset, self._packages, self._units, self._up = asset, packages, units, up
        materials = (each for each in robot.walk() if each.tag == "material" and "name" in each.attributes)
        self._colors = {each.attributes["name"]: color for each in materials if (color := each.first("color"))}
        self._files: dict[str, Geometry] = {}
        self._triangles = 0

    def read(self, holder: Element, link: Array) -> list[Mesh]:
        geometry = holder.needed("geometry")
        if len(geometry.children) != 1:
            geometry.fail(f"must hold one shape, not {len(geometry.children)}.")
        parts = self._shape(geometry.children[0])
        self._triangles += sum(len(part.faces) for part in parts)
        if self._triangles > MAX_TRIANGLES:
            geometry.fail(f"takes the robot past {MAX_TRIANGLES:,} triangles.")
        material = holder.first("material")
        if material and (color := material.first("color") or self._colors.get(material.attributes.get("name", ""))):
            rgb = color.numbers("rgba", 3 if len(color.get("rgba").split()) == 3 else 4)[:3]
            rgb = (rgb / 255 if rgb.max() > 2 else rgb).clip(0, 1)
            # A mesh's own colours come first.
            parts = [
                each.painted(rgb) if np.array_equal(each.colors, GREY) and not each.skin else each for each in parts
            ]
        return [part.transformed(link @ _origin(holder)) for part in parts]

    def _shape(self, shape: Element) -> list[Mesh]:
        if shape.tag == "mesh":
            return self._mesh(shape)
        if shape.tag == "box":
            size = shape.numbers("size", 3, _Size)
            return [primitives.box(size)] if size.all() else []
        if shape.tag not in ("cylinder", "capsule", "sphere"):
            shape.fail(f"is not a shape. {suggest(shape.tag, ('box', 'cylinder', 'sphere', 'capsule', 'mesh'))}")
        radius, length = shape.number("radius", _Size), 0.0 if shape.tag == "sphere" else shape.number("length", _Size)
        if shape.tag == "cylinder":
            return [primitives.cylinder(radius, length, _SIDES)] if radius * length else []
        return [primitives.capsule(radius, length, _SIDES)] if radius else []

    def _mesh(self, mesh: Element) -> list[Mesh]:
        if (name := mesh.get("filename")) not in self._files:
            path = self._packages.find(mesh)
            # As ROS's own viewers do, this takes no notice of a COLLADA file's up axis.
            up = self._up or ("z" if path.suffix.lower() == ".dae" else None)
            self._files[name] = load_shape(MeshFile(path), None, up)
            self._asset.files.append(path)
        found, uniform = self._files[name], len(mesh.attributes.get("scale", "").split()) == 1
        scale = mesh.numbers("scale", 1, _Factor) if uniform else _triple(mesh, "scale", (1, 1, 1), _Factor)
        if not found.has_units:
            self._asset.has_units &= self._units is not None
            scale = scale * UNITS[self._units or "m"]
        return [part.transformed(transform(scale=scale)) for part in found.parts] if scale.all() else []


def _add_fittings(asset: Asset, robot: Element, poses: dict[str, Array], joints: dict[str, Element]) -> None:
    """Add the devices that the Gazebo blocks declare, and then any others that link names imply."""
    declared = gazebo.sensors(robot, poses, asset.notes)
    declared += [(link, Fitting(link, THRUSTER, poses[link])) for link in gazebo.thruster_links(robot, poses, joints)]
    lineage: dict[str, set[str]] = {}
    for link in poses:
        lineage[link] = {link} | (lineage[_parent(joints[link])] if link in joints else set())
    # Leaves first, so that of a thruster and the propeller on it, the propeller counts.
    found = list(declared)
    for link in reversed(poses):
        if link in joints and (kind := kind_named(link)):
            same = (other for other, each in found if each.kind == kind or other == link)
            if not any(other in lineage[link] or link in lineage[other] for other in same):
                found.insert(len(declared), (link, named_fitting(link, kind, poses[link])))
    for link, fitting in found:
        if fitting.kind == THRUSTER and link in joints and joints[link].attributes.get("type", "fixed") != "fixed":
            fitting = _along_shaft(fitting, joints[link])
        asset.fittings.append(fitting)


def _along_shaft(thruster: Fitting, joint: Element) -> Fitting:
    """Aim a thruster along its joint's axis if that spins freely; a joint with narrow limits only steers."""
    limit = joint.first("limit")
    steers = joint.get("type") != "continuous" and limit and "upper" in limit.attributes and limit.number("upper") < 7
    x, y, z = _triple(joint.first("axis"), "xyz", (1, 0, 0))
    aim = transform(rotation=matrix_from_rpy((0.0, -np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x))))
    return thruster if steers else Fitting(thruster.name, THRUSTER, thruster.pose @ aim, by_name=thruster.by_name)
