"""Surveys of known beds, and ways to import them in this process."""

import json
import sys

import numpy as np
import pytest
from pxr import Usd, UsdGeom
from scipy.spatial import cKDTree

from halocline._cli.main import main
from halocline._errors import InputError
from halocline._importers.survey.formats import resolve_main_file
from halocline._importers.survey.georeferencing import georeference
from halocline._importers.survey.meshing import make_seabed_mesh
from halocline._importers.survey.soundings import SurveyOptions, SurveySource

UTM, EAST, NORTH = "EPSG:32748", 673_000.0, 9_371_000.0


def tilted(x, y):
    """A bed that no mirror or quarter turn leaves as it is."""
    return -20.0 + 0.08 * x - 0.03 * y


def random_rows(count=300, size=(60, 40), bed=tilted, seed=0):
    """Rows of x, y and elevation to the millimetre, of which the first two are opposite corners."""
    xy = np.random.default_rng(seed).uniform(0, size, (count, 2)).round(3)
    xy[:2] = (0, 0), size
    return np.column_stack([xy, bed(*xy.T).round(3)])


def in_utm(points):
    return points + np.array([EAST, NORTH, 0.0])


def write_rows(path, rows, header="x,y,elevation", form="{:.3f},{:.3f},{:.3f}"):
    lines = [header] * bool(header) + [form.format(*row) for row in rows]
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


class Survey:
    """All of an import but its files."""

    def __init__(self, path, **options):
        self.source = resolve_main_file(SurveySource(path, SurveyOptions(**options)))
        self.placed, self.notes = georeference(self.source), self.source.notes
        self.cloud, self.size, self.extent = self.placed.cloud, self.placed.size, self.placed.extent
        self.z = self.cloud.z[self.cloud.accepted]
        self.points = np.column_stack([self.cloud.xy[self.cloud.accepted], self.z])
        self.rejected = self.placed.num_read - len(self.z)

    def surface(self):
        return make_seabed_mesh(self.source, self.cloud)


def same_points(found, expected, within=1e-6):
    """In any order."""
    return (
        len(found) == len(expected)
        and cKDTree(expected).query(found)[0].max() < within > cKDTree(found).query(expected)[0].max()
    )


def refusal(path, **options):
    with pytest.raises(InputError) as error:
        Survey(path, **options).surface()
    assert "\n" not in str(error.value) and str(path) in str(error.value)
    return str(error.value)


def command(capture, *arguments):
    """The status, standard output and standard error of `halocline ARGUMENTS`."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(SystemExit) as end:
        patch.setattr(sys, "argv", ["halocline", *map(str, arguments)])
        main()
    return end.value.code or 0, *capture.readouterr()


def imported(capture, path, out, *flags):
    status, output, errors = command(capture, "import", "survey", path, "--out", out, "--json", *flags)
    assert status == 0, errors
    return json.loads(output)


def bed_of(path):
    """The points of the stage's terrain, and whether each was measured."""
    stage = Usd.Stage.Open(str(path))
    (bed,) = (prim for prim in stage.Traverse() if prim.GetAttribute("halocline:label").Get() == "terrain")
    return np.array(UsdGeom.Mesh(bed).GetPointsAttr().Get(), float), np.array(
        bed.GetAttribute("primvars:measured").Get()
    )


def heights(sim, xy, top=100.0):
    return top - sim.raycast(np.column_stack([xy, np.full(len(xy), top)]), [0, 0, -1])
