"""Small datasets, and a reader of them that knows only what the manual says."""

import hashlib
import json

import numpy as np
from PIL import Image
from pxr import Sdf, UsdGeom
from scipy.ndimage import map_coordinates

from halocline._datasets.generate import DatasetRequest, make_dataset
from halocline._jobs.backend import ExecutorConfig
from support.common import DEVICE, slab, write_scenario

FLOOR = slab(position=(0, 0, -5.5), size=(14, 14, 1), label="terrain")
CRATE = {"name": "crate", "model": "box", "label": "crate", "position": [1, 0, -4.6], "size": [0.9, 0.6, 0.8]}
POST = {"name": "post", "model": "box", "label": "post", "position": [-1, 0, -4.3], "size": [0.3, 0.4, 1.4]}
MOVED = {"jitter": [0.4, 1, 0], "jitter_yaw_deg": 40}
YARD = [FLOOR, CRATE | MOVED | {"color": [0.8, 0.1, 0.1]}, POST | MOVED]
TINY = {"camera": {"width": 48, "height": 32}, "sonar": {"beams": 16, "bins": 24}}


def yard(folder, **keys):
    return write_scenario(folder / "yard.yaml", **{"props": YARD, "water": {"type": "IB"}} | keys)


def labelled_cube(stage, path, label, position, size):
    cube = UsdGeom.Cube.Define(stage, path)
    cube.CreateSizeAttr(size)
    cube.AddTranslateOp().Set(tuple(position))
    cube.GetPrim().CreateAttribute("halocline:label", Sdf.ValueTypeNames.String).Set(label)


def write_settings(path, /, **keys):
    path.write_text(json.dumps({"version": 1, **keys}))
    return path


def make(scenario, out, frames, settings=None, workers=1, told=None, **keys):
    """In this process. Returns the summary."""
    file = settings and str(write_settings(out.with_name(f"{out.name}.yaml"), **settings))
    order, tell = (
        DatasetRequest(str(scenario), out, frames, settings=file, **keys),
        ([] if told is None else told).append,
    )
    return make_dataset(order, ExecutorConfig(workers, None, DEVICE), tell, lambda *_: None)


def records(out):
    return sorted((json.loads(path.read_text()) for path in out.glob("frames/*/*.json")), key=lambda r: r["index"])


def manifest(out):
    return json.loads((out / "manifest.json").read_text())


def class_ids(out):
    return {each["name"]: each["id"] for each in manifest(out)["categories"]}


def picture(out, record, kind):
    return np.asarray(Image.open(out / record["files"][kind]))


def contents(out):
    files = (path for path in out.rglob("*") if path.is_file())
    return {path.relative_to(out).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


class FrameCamera:
    """One camera of a frame. Pixels are (column, row)."""

    def __init__(self, out, record, right=False):
        self.k, pose = np.array(record["intrinsics"]), np.array(record["right_" * right + "camera_to_world"])
        self.rotation, self.position = pose[:3, :3], pose[:3, 3]
        self.depth = picture(out, record, "right-" * right + "depth") / 1000.0
        self.pixels = np.stack(np.indices(self.depth.shape)[::-1], axis=-1).astype(float)

    def rays(self, pixels):
        return np.concatenate([pixels, np.ones_like(pixels[..., :1])], -1) @ np.linalg.inv(self.k).T @ self.rotation.T

    def points(self):
        return self.position + self.rays(self.pixels) * self.depth[..., None]

    def project(self, points):
        """NaN behind the camera."""
        seen = (points - self.position) @ self.rotation @ self.k.T
        return seen[..., :2] / np.where(seen[..., 2:] > 0.01, seen[..., 2:], np.nan)


def reproject(one, other):
    """For each pixel of one eye that falls in the other's picture: it, where it falls, and how far off it returns."""
    start = one.pixels[one.depth > 0]
    there = other.project(one.points()[one.depth > 0])
    inside = ((there >= 0) & (there < np.array(other.depth.shape[::-1]) - 1)).all(axis=1)
    start, there = start[inside], there[inside]
    # Over a plane, it is the inverse of depth that is linear in the pixel.
    inverse = map_coordinates(1 / np.where(other.depth > 0, other.depth, 1e6), there.T[::-1], order=1)
    back = one.project(other.position + other.rays(there) / inverse[:, None])
    return start, there, np.nan_to_num(np.linalg.norm(back - start, axis=1), nan=np.inf)


def check_labels(out):
    """Every format against the others, with pycocotools to read and measure the masks. Returns how many there are."""
    import pycocotools.mask
    import yaml
    from pycocotools.coco import COCO

    coco, names = COCO(out / "annotations.json"), yaml.safe_load((out / "data.yaml").read_text())["names"]
    assert sorted(coco.imgs) == list(range(manifest(out)["frames"]))
    for record in records(out):
        image, found = coco.imgs[record["index"]], coco.imgToAnns[record["index"]]
        size = [image["width"], image["height"]]
        assert list(Image.open(out / image["file_name"]).size) == size
        # Ultralytics finds a picture's labels by this change to its path.
        lines = (out / image["file_name"].replace("images/", "labels/")).with_suffix(".txt").read_text().splitlines()
        instances, semantic = picture(out, record, "instances"), picture(out, record, "semantic")
        assert set(np.unique(instances)) - {0} == {each["instance"] for each in found}
        for each, line in zip(found, lines, strict=True):
            mask = coco.annToMask(each).astype(bool)
            assert np.array_equal(mask, instances == each["instance"])
            assert (semantic[mask] == each["category_id"]).all()
            assert each["bbox"] == pycocotools.mask.toBbox(coco.annToRLE(each)).tolist()
            assert each["area"] == mask.sum() >= manifest(out)["settings"]["labels"]["min_pixels"]
            assert each["truncated"] == (mask[[0, -1]].any() or mask[:, [0, -1]].any())
            number, *shares = line.split()
            middle, extent = np.reshape(shares, (2, 2)).astype(float) * size
            assert np.allclose([*(middle - extent / 2), *extent], each["bbox"], atol=0.01)
            assert names[int(number)] == coco.cats[each["category_id"]]["name"]
    return len(coco.anns)


def outside_boxes(out, record):
    """How far each object's pixels lie outside its 3D box, at most [m]."""
    eye, instances, worst = FrameCamera(out, record), picture(out, record, "instances"), [0.0]
    points = (eye.points() - eye.position) @ eye.rotation
    for each in (each for each in record["objects"] if each["box3d"]):
        box, own = each["box3d"], (instances == each["instance"]) & (eye.depth > 0)
        local = (points[own] - box["center"]) @ np.array(box["rotation"])
        worst.append((np.abs(local) - np.divide(box["size"], 2)).max(initial=0))
    return max(worst)
