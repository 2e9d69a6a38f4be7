"""Resolve a survey's coordinate reference system (CRS), and the order and unit of its horizontal axes."""

import warnings
from typing import Any, NoReturn

import numpy as np

from halocline._frames import Array
from halocline._importers.survey.options import LOCAL, METRES
from halocline._importers.survey.soundings import Soundings, Source
from halocline._observations.area_of_use import AreaOfUse
from halocline._resources import optional
from halocline._spec.files import read_text
from halocline._spec.schema import describe

WGS84 = "EPSG:4326"


def read_crs(source: Source, text: Any, where: str) -> Any:
    pyproj = optional("pyproj", "survey")
    pyproj.network.set_network_enabled(False)
    try:
        with warnings.catch_warnings(action="ignore"):
            return pyproj.CRS.from_user_input(text.strip() if isinstance(text, str) else text)
    except (pyproj.exceptions.CRSError, UnicodeError):
        shown = describe("".join(filter(str.isprintable, str(text))))
        source.fail(f"{where} is not a known CRS: {shown}. Give --crs a code such as EPSG:32748, or {LOCAL}.")


def _prj(source: Source) -> str | None:
    path = source.beside(".prj")
    return None if path is None else read_text(path, 100_000)


def stated_crs(source: Source, own: Any) -> Any:
    """The CRS from --crs, or else the file, or else a .prj sidecar. None if there is none, or it is local."""
    if source.options.crs is not None:
        return None if source.options.crs == LOCAL else read_crs(source, source.options.crs, "--crs")
    if own is not None and not (crs := read_crs(source, own, "its own CRS")).is_engineering:
        return crs
    crs = None if (text := _prj(source)) is None else read_crs(source, text, "its .prj file")
    return None if crs is None or crs.is_engineering else crs


def in_degrees(source: Source, own: Any) -> bool:
    return (crs := stated_crs(source, own)) is not None and bool(crs.is_geographic)


def level_part(crs: Any) -> Any:
    if crs.is_compound:
        return crs.sub_crs_list[0]
    return crs.to_2d() if len(crs.axis_info) == 3 else crs


def name_of(crs: Any) -> str:
    """The horizontal CRS's code if it has one, and otherwise its WKT. Heights are converted separately."""
    level = level_part(crs)
    # A shift to WGS 84 that a file spells out is a part of the CRS that no code stands for, unless it is nil.
    plain = level.source_crs if level.is_bound and not any(level.coordinate_operation.towgs84) else level
    code = None if plain.is_bound else plain.to_authority(min_confidence=70)
    return ":".join(code) if code else str(level.to_wkt())


def _middle(values: Array) -> float:
    return float(np.median(values[:: len(values) // 10_000 + 1]))


def _ask_for_crs(source: Source, x: float, y: float) -> None:
    degrees = _could_be_degrees(x, y)
    likely = f"{WGS84} if they are degrees" if degrees else "EPSG:CODE, such as EPSG:32748 for UTM zone 48 S"
    source.fail(
        f"does not say what its coordinates are, such as ({x:.10g}, {y:.10g}). Add --crs {likely}, "
        f"or --crs {LOCAL} for metres on no map."
    )


def _could_be_degrees(x: float, y: float) -> bool:
    return max(abs(x), abs(y)) <= 360 and min(abs(x), abs(y)) <= 90


def _refuse_north_first(source: Source, found: Soundings) -> NoReturn:
    first, second, third = found.columns or ()
    source.fail(
        f'--columns takes east before north, but gives "{found.used.east}" before "{found.used.north}". '
        f"Exchange them or, if the headings are wrong, give numbers: --columns {first},{second},{third}."
    )


def _settle_order(source: Source, found: Soundings, crs: Any, scale: float) -> None:
    x, y, (first, second, third) = _middle(found.x), _middle(found.y), found.columns or ("1", "2", "3")
    area, as_read = AreaOfUse(crs), (x * scale, y * scale)
    inside = [area.holds(*position) for position in (as_read, as_read[::-1])]
    near = [area.is_near(*position) for position in (as_read, as_read[::-1])]
    such = f"has positions such as ({x:.10g}, {y:.10g}), which are"
    outside, far = f"{such} outside the area of {crs.name}", f"{such} far outside the area of {crs.name}"
    if crs.is_projected and _could_be_degrees(x, y) and not any(inside):
        source.fail(f"{outside}. Give --crs {WGS84} if they are degrees, or --crs {LOCAL} for metres on no map.")
    if not any(near):
        source.fail(f"{far}. Check --crs.")
    if found.order in ("known", "north first"):
        if found.order == "north first" and near[1]:
            _refuse_north_first(source, found)
        if not near[0]:
            cure = f"add --columns {second},{first},{third}" if found.columns else "save it with them exchanged"
            source.fail(f"{far}. East and north look swapped: {cure}, or check --crs.")
        source.notes.extend([] if inside[0] else [f"{outside}."])
        return
    straight, exchanged = inside if any(inside) else near
    if found.order == "x, y" and straight:
        return
    if straight == exchanged or found.order == "x, y":
        east = "longitude" if crs.is_geographic else "easting"
        source.fail(
            f"leaves it open whether {x:.10g} or {y:.10g} is the {east}. Add --columns {first},{second},{third} "
            f"for the first, or --columns {second},{first},{third} for the second."
        )
    if exchanged:
        found.x, found.y = found.y, found.x
        found.used = found.used._replace(east=found.used.north, north=found.used.east)
        source.notes.append(f"has north in column {first} and east in column {second}; no other order fits its CRS.")


def _scale(source: Source, found: Soundings, crs: Any) -> float:
    """The factor from the file's unit to that of the CRS."""
    given, own = source.options.xy_units, 1.0 if crs is None else crs.axis_info[0].unit_conversion_factor
    if crs is not None and crs.is_geographic:
        if given or (found.xy_unit and source.options.crs is None):
            source.fail(f"has positions in {given or found.xy_unit}, but {crs.name} is in degrees. Check --crs.")
        return 1.0
    if (unit := given or found.xy_unit) is None:
        return 1.0
    scale = (METRES | {"km": 1000.0})[unit] / own
    if given is None and crs is not None and "ft" in unit:
        # The two feet differ by 2 parts in a million, which is metres on a map.
        if abs(scale - 1) > 1e-5:
            source.fail(f"has positions in feet, but {crs.name} has not. Check --crs, or add --xy-units ft or us-ft.")
        return 1.0
    return float(scale)


def settle_reference(source: Source, found: Soundings) -> tuple[Any, float]:
    """The CRS, or None for a local survey, and its units per unit of the file. East becomes `found.x`."""
    crs = stated_crs(source, found.crs)
    if crs is None and source.options.crs is None:
        if not found.degrees:
            _ask_for_crs(source, _middle(found.x), _middle(found.y))
        crs = read_crs(source, WGS84, "--crs")
        source.notes.append("names no datum for its degrees, so they are taken as WGS 84. --crs gives another.")
    level = None if crs is None else level_part(crs)
    if level is not None and not (level.is_geographic or level.is_projected):
        source.fail(f"cannot be placed by {crs.name}, which is neither geographic nor projected. Give another --crs.")
    if found.degrees and (level is None or not level.is_geographic):
        # --crs overrules the headings, unless the values bear them out. Local metres may be as small as degrees.
        insisted = level is None and source.options.columns is not None and found.order == "known"
        if _could_be_degrees(_middle(found.x), _middle(found.y)) and not insisted:
            named = LOCAL if level is None else level.name
            source.fail(
                f"has longitudes and latitudes, but {named} is not in degrees. Give --crs {WGS84}, or their datum's."
            )
    scale = _scale(source, found, level)
    if level is None and found.order == "unknown":
        source.notes.append("has no names for its columns, so they are taken as east, north and height.")
    elif level is None and found.order == "north first":
        _refuse_north_first(source, found)
    elif found.order == "unknown" and scale != 1.0:
        source.fail("has no names for its columns. With --xy-units, give them with --columns X,Y,Z.")
    elif level is not None:
        _settle_order(source, found, level, scale)
    if crs is not None and source.options.crs is not None and found.crs is not None:
        try:
            own = level_part(read_crs(source, found.crs, "its own CRS"))
        except ValueError:
            return crs, scale
        if not own.equals(level, ignore_axis_order=True):
            source.notes.append(f"says that it is in {own.name}, which --crs overrules.")
    return crs, scale
