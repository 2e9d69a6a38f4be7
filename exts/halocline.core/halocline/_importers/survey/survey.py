"""The survey import pipeline: from a file to a USD stage, a preview map and statistics."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import PIL.Image

from halocline import __version__
from halocline._errors import InputError
from halocline._importers.survey.crs import crs_name
from halocline._importers.survey.formats import resolve_main_file
from halocline._importers.survey.georeferencing import GeoreferencedSurvey, georeference
from halocline._importers.survey.meshing import SeabedMesh, make_seabed_mesh
from halocline._importers.survey.orthophoto import drape, photo_source
from halocline._importers.survey.preview import draw_preview
from halocline._importers.survey.soundings import LOCAL, SurveyOptions, SurveySource
from halocline._importers.survey.world import build_stage
from halocline._outputs import OutputLock, check_import, lock_file, write_errors
from halocline._spec.files import FORMAT_VERSION
from halocline._spec.scenario import USD_SUFFIXES
from halocline._usd.prims import PREFIX
from halocline._usd.stage import read_layer, save_stage

_ON_STAGE = ("crs", "points_read", "points_rejected", "points_no_data", "points_left_out", "size", "extent", "cell")
_SURVEY, _RELEASE = "/World/Survey", "release"
_COMMENT = "Written by halocline import survey"
"""The comment in the preview and in the texture."""


def _outputs(source: SurveySource, out: Path) -> dict[str, Path]:
    """The output files, in the order in which they are put in place."""
    if out.suffix not in USD_SUFFIXES:
        raise InputError(f"{out}: --out must end in one of {', '.join(USD_SUFFIXES)}.")
    photo, files = source.options.orthophoto, {"preview": out.with_name(f"{out.stem}-preview.png"), "stage": out}
    if photo is not None and out.suffix != ".usdz":
        files = {"texture": out.with_name(f"{out.stem}-texture.jpg"), **files}
    return files


def _check_outputs(source: SurveySource, files: dict[str, Path]) -> None:
    out = files["stage"]

    def is_own_picture(path: Path) -> bool:
        with PIL.Image.open(path) as picture:
            if picture.info.get("comment") in (_COMMENT, _COMMENT.encode()):
                return True
        # Release 0.1.0 did not mark its pictures, so a survey of that release beside one must account for it.
        layer = read_layer(out) if out.is_file() else None
        if layer is None or layer.GetAttributeAtPath(f"{_SURVEY}.{PREFIX}{_RELEASE}"):
            return False
        return bool(layer.GetPrimAtPath(_SURVEY if path == files["preview"] else f"{_SURVEY}/Bed/Orthophoto"))

    beside = {path.name: is_own_picture for path in files.values() if path != out}
    check_import(out, beside, filter(None, (source.path, source.options.orthophoto)), source.options.force)


def _statistics(source: SurveySource, survey: GeoreferencedSurvey, surface: SeabedMesh) -> dict[str, Any]:
    z, frame = survey.cloud.z[survey.cloud.accepted], survey.frame
    return {
        "points_read": survey.num_read,
        "points_rejected": survey.num_read - len(z),
        "points_no_data": survey.no_data,
        "points_left_out": int(survey.left_out),
        "columns": survey.columns._asdict(),
        "crs": None if frame.crs is None else crs_name(frame.crs),
        "size": [round(side, 4) for side in survey.size],
        "z_min": round(float(z.min()), 6),
        "z_max": round(float(z.max()), 6),
        "extent": list(survey.extent),
        "origin": frame.crs and {"latitude_deg": frame.latitude_deg, "longitude_deg": frame.longitude_deg},
        "water_level": source.options.water_level,
        "mesh": surface.kind,
        "cell": float(f"{surface.cell:.6g}"),
        "triangles": len(surface.faces) * (surface.faces.shape[1] - 2),
        "measured": round(float(surface.grid.measured.mean()), 4),
    }


def _caption(survey: GeoreferencedSurvey, stats: dict[str, Any]) -> list[str]:
    frame, (east, north) = survey.frame, survey.size
    where = f"{LOCAL} metres, on no map"
    if frame.crs is not None:
        latitude = f"{abs(frame.latitude_deg):.5f}° {'NS'[frame.latitude_deg < 0]}"
        longitude = f"{abs(frame.longitude_deg):.5f}° {'EW'[frame.longitude_deg < 0]}"
        where = f"{frame.crs.name[:60]}; origin at {latitude}, {longitude}"
    size = (
        f"{east / 1000:,.1f} x {north / 1000:,.1f} km"
        if max(east, north) >= 10_000
        else f"{east:,.1f} x {north:,.1f} m"
    )
    return [
        f"{stats['points_read']:,} soundings over {size}; elevations from {stats['z_min']:,.2f} to "
        f"{stats['z_max']:,.2f} m; water at {stats['water_level']:g} m",
        where[0].upper() + where[1:],
    ]


def import_survey(
    path: Path, out: Path, options: SurveyOptions, progress: Callable[[str], None] = lambda _: None
) -> dict[str, Any]:
    """Import a survey. Returns the statistics of --json."""
    source = resolve_main_file(SurveySource(path, options, progress))
    files = _outputs(source, out)
    with lock_file(out) as lock:
        _check_outputs(source, files)
        return _import_locked(source, files, lock)


def _import_locked(source: SurveySource, files: dict[str, Path], lock: OutputLock) -> dict[str, Any]:
    options, progress, out = source.options, source.progress, files["stage"]
    if options.orthophoto is not None:
        photo_source(source, options.orthophoto)
    survey = georeference(source)
    progress("Making the bed")
    surface = make_seabed_mesh(source, survey.cloud)
    stats = _statistics(source, survey, surface)
    if stats["z_min"] >= options.water_level:
        source.notes.append(f"is all above the water, which is at {options.water_level:g} m. --water-level moves that.")
    texture, texture_name = None, f"{out.stem}-texture.jpg"
    if options.orthophoto is not None:
        progress(f"Draping {options.orthophoto}")
        texture = drape(source, options.orthophoto, survey.frame, surface.grid)
    name = "".join(letter if letter.isprintable() else "?" for letter in source.path.name)
    facts = {"version": FORMAT_VERSION, _RELEASE: __version__, "source": name} | {key: stats[key] for key in _ON_STAGE}
    stage, stats["invented"] = build_stage(
        source, surface, survey.frame, facts, None if texture is None else texture_name
    )

    progress(f"Writing {out}")
    with write_errors(out):
        spikes, preview = survey.cloud.xy[np.flatnonzero(~survey.cloud.accepted)], lock.staged(files["preview"].name)
        if texture is not None:
            texture.save(lock.staged(texture_name), quality=92, subsampling=0, comment=_COMMENT)
        save_stage(stage, lock.staged(out.name))
        # The font may lack some letters of the file's name.
        with warnings.catch_warnings(action="ignore"):
            draw_preview(preview, surface.grid, spikes, options.water_level, name, _caption(survey, stats), _COMMENT)
        _check_outputs(source, files)
        lock.commit(file.name for file in files.values())
    written = {key: str(file) for key, file in files.items()}
    return {
        **stats,
        "stage": written["stage"],
        "preview": written["preview"],
        "texture": written.get("texture"),
        "notes": source.notes,
    }
