"""Write scattered instances to a stage as USD PointInstancers."""

from typing import Any

import numpy as np
from pxr import Gf, UsdGeom

from halocline._raycast.instances import origin_near
from halocline._usd.prims import add_group, add_instances, write_settings
from halocline._usd.scenario import remove_prims
from halocline._worlds.bed import scattered
from halocline._worlds.reef.kinds import KINDS, STATES, label_of, prototype
from halocline._worlds.reef.scatter import Instances


def add_life(world: Any, instances: Instances, invented: bool) -> None:
    """One PointInstancer for each label, in place of any that were scattered before."""
    stage, marks = world.GetStage(), {"invented": True} if invented else {}
    remove_prims(stage, scattered(stage))
    group = add_group(world, "reef", scattered=True, **marks)
    # An instancer's positions are float32, which is too coarse for map coordinates.
    if (origin := origin_near(instances["position"])).any():
        UsdGeom.Xformable(group).AddTranslateOp().Set(Gf.Vec3d(*origin))
    for number, (name, kind) in enumerate(KINDS.items()):
        for code, state in enumerate(STATES):
            own = instances[(instances["kind"] == number) & (instances["state"] == code)]
            if not len(own):
                continue
            variants, which = np.unique(own["variant"] % kind.shapes if code else own["variant"], return_inverse=True)
            label, prototypes = label_of(name, state), [prototype(name, int(each), state) for each in variants]
            poses = (own["position"] - origin).round(3), own["orientation"].round(6), own["size"].round(3)
            instancer = add_instances(group, label.title().replace("-", ""), prototypes, which, *poses)
            write_settings(instancer, {"label": label, "material": kind.material, **marks})
