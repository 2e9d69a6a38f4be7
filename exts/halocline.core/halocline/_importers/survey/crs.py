"""A survey's coordinate reference system (CRS): its axes, units and signs, and the transform to the world frame."""

import warnings
from typing import Any, NoReturn

import numpy as np

from halocline._frames import Array
from halocline._geodesy import from_geodetic, to_geodetic
from halocline._importers.survey.soundings import LOCAL, METERS, Soundings, SurveySource, ZSense
from halocline._observations.coordinates import AreaOfUse
from halocline._resources import import_optional
from halocline._spec.files import read_text
from halocline._spec.schema import describe

WGS84 = "EPSG:4326"


def read_crs(source: SurveySource, text: Any, where: str) -> Any:
    pyproj = import_optional("pyproj", "survey")
    pyproj.network.set_network_enabled(False)
    try:
        with warnings.catch_warnings(action="ignore"):
            return pyproj.CRS.from_user_input(text.strip() if isinstance(text, str) else text)
    except (pyproj.exceptions.CRSError, UnicodeError):
        shown = describe("".join(filter(str.isprintable, str(text))))
        source.fail(f"{where} is not a known CRS: {shown}. Give --crs a code such as EPSG:32748, or {LOCAL}.")


def _read_prj(source: SurveySource) -> str | None:
    path = source.sidecar(".prj")
    return None if path is None else read_text(path, 100_000)


def declared_crs(source: SurveySource, own: Any) -> Any:
    """The CRS from --crs, or else the file, or else a .prj sidecar. None if there is none, or it is local."""
    if source.options.crs is not None:
        return None if source.options.crs == LOCAL else read_crs(source, source.options.crs, "--crs")
    if own is not None and not (crs := read_crs(source, own, "its own CRS")).is_engineering:
        return crs
    crs = None if (text := _read_prj(source)) is None else read_crs(source, text, "its .prj file")
    return None if crs is None or crs.is_engineering else crs


def is_geographic(source: SurveySource, own: Any) -> bool:
    return (crs := declared_crs(source, own)) is not None and bool(crs.is_geographic)


def horizontal_crs(crs: Any) -> Any:
    if crs.is_compound:
        return crs.sub_crs_list[0]
    return crs.to_2d() if len(crs.axis_info) == 3 else crs


def crs_name(crs: Any) -> str:
    """The horizontal CRS's code if it has one, and otherwise its WKT. Heights are converted separately."""
    crs_2d = horizontal_crs(crs)
    # A shift to WGS 84 that a file spells out is a part of the CRS that no code stands for, unless it is nil.
    plain = crs_2d.source_crs if crs_2d.is_bound and not any(crs_2d.coordinate_operation.towgs84) else crs_2d
    code = None if plain.is_bound else plain.to_authority(min_confidence=70)
    return ":".join(code) if code else str(crs_2d.to_wkt())


def _median(values: Array) -> float:
    return float(np.median(values[:: len(values) // 10_000 + 1]))


def _raise_missing_crs(source: SurveySource, x: float, y: float) -> None:
    degrees = _could_be_degrees(x, y)
    likely = f"{WGS84} if they are degrees" if degrees else "EPSG:CODE, such as EPSG:32748 for UTM zone 48 S"
    source.fail(
        f"does not say what its coordinates are, such as ({x:.10g}, {y:.10g}). Add --crs {likely}, "
        f"or --crs {LOCAL} for metres on no map."
    )


def _could_be_degrees(x: float, y: float) -> bool:
    return max(abs(x), abs(y)) <= 360 and min(abs(x), abs(y)) <= 90


def _raise_north_first(source: SurveySource, raw: Soundings) -> NoReturn:
    first, second, third = raw.columns or ()
    source.fail(
        f'--columns takes east before north, but gives "{raw.used.east}" before "{raw.used.north}". '
        f"Exchange them or, if the headings are wrong, give numbers: --columns {first},{second},{third}."
    )


def _resolve_axis_order(source: SurveySource, raw: Soundings, crs: Any, scale: float) -> None:
    x, y, (first, second, third) = _median(raw.x), _median(raw.y), raw.columns or ("1", "2", "3")
    area, as_read = AreaOfUse(crs), (x * scale, y * scale)
    inside = [area.contains(*position) for position in (as_read, as_read[::-1])]
    near = [area.is_near(*position) for position in (as_read, as_read[::-1])]
    such = f"has positions such as ({x:.10g}, {y:.10g}), which are"
    outside, far = f"{such} outside the area of {crs.name}", f"{such} far outside the area of {crs.name}"
    if crs.is_projected and _could_be_degrees(x, y) and not any(inside):
        source.fail(f"{outside}. Give --crs {WGS84} if they are degrees, or --crs {LOCAL} for metres on no map.")
    if not any(near):
        source.fail(f"{far}. Check --crs.")
    if raw.order in ("known", "north first"):
        if raw.order == "north first" and near[1]:
            _raise_north_first(source, raw)
        if not near[0]:
            hint = f"add --columns {second},{first},{third}" if raw.columns else "save it with them exchanged"
            source.fail(f"{far}. East and north look swapped: {hint}, or check --crs.")
        source.notes.extend([] if inside[0] else [f"{outside}."])
        return
    straight, swapped = inside if any(inside) else near
    if raw.order == "x, y" and straight:
        return
    if straight == swapped or raw.order == "x, y":
        east = "longitude" if crs.is_geographic else "easting"
        source.fail(
            f"leaves it open whether {x:.10g} or {y:.10g} is the {east}. Add --columns {first},{second},{third} "
            f"for the first, or --columns {second},{first},{third} for the second."
        )
    if swapped:
        raw.x, raw.y = raw.y, raw.x
        raw.used = raw.used._replace(east=raw.used.north, north=raw.used.east)
        source.notes.append(f"has north in column {first} and east in column {second}; no other order fits its CRS.")


def _unit_scale(source: SurveySource, raw: Soundings, crs: Any) -> float:
    """The factor from the file's unit to that of the CRS."""
    given, own = source.options.xy_units, 1.0 if crs is None else crs.axis_info[0].unit_conversion_factor
    if crs is not None and crs.is_geographic:
        if given or (raw.xy_unit and source.options.crs is None):
            source.fail(f"has positions in {given or raw.xy_unit}, but {crs.name} is in degrees. Check --crs.")
        return 1.0
    if (unit := given or raw.xy_unit) is None:
        return 1.0
    scale = (METERS | {"km": 1000.0})[unit] / own
    if given is None and crs is not None and "ft" in unit:
        # The two feet differ by 2 parts in a million, which is metres on a map.
        if abs(scale - 1) > 1e-5:
            source.fail(f"has positions in feet, but {crs.name} has not. Check --crs, or add --xy-units ft or us-ft.")
        return 1.0
    return float(scale)


def resolve_crs(source: SurveySource, raw: Soundings) -> tuple[Any, float]:
    """The CRS, or None for a local survey, and its units per unit of the file. East becomes `raw.x`."""
    crs = declared_crs(source, raw.crs)
    if crs is None and source.options.crs is None:
        if not raw.degrees:
            _raise_missing_crs(source, _median(raw.x), _median(raw.y))
        crs = read_crs(source, WGS84, "--crs")
        source.notes.append("names no datum for its degrees, so they are taken as WGS 84. --crs gives another.")
    crs_2d = None if crs is None else horizontal_crs(crs)
    if crs_2d is not None and not (crs_2d.is_geographic or crs_2d.is_projected):
        source.fail(f"cannot be placed by {crs.name}, which is neither geographic nor projected. Give another --crs.")
    if raw.degrees and (crs_2d is None or not crs_2d.is_geographic):
        # --crs overrules the headings, unless the values bear them out. Local metres may be as small as degrees.
        insisted = crs_2d is None and source.options.columns is not None and raw.order == "known"
        if _could_be_degrees(_median(raw.x), _median(raw.y)) and not insisted:
            named = LOCAL if crs_2d is None else crs_2d.name
            source.fail(
                f"has longitudes and latitudes, but {named} is not in degrees. Give --crs {WGS84}, or their datum's."
            )
    scale = _unit_scale(source, raw, crs_2d)
    if crs_2d is None and raw.order == "unknown":
        source.notes.append("has no names for its columns, so they are taken as east, north and height.")
    elif crs_2d is None and raw.order == "north first":
        _raise_north_first(source, raw)
    elif raw.order == "unknown" and scale != 1.0:
        source.fail("has no names for its columns. With --xy-units, give them with --columns X,Y,Z.")
    elif crs_2d is not None:
        _resolve_axis_order(source, raw, crs_2d, scale)
    if crs is not None and source.options.crs is not None and raw.crs is not None:
        try:
            own = horizontal_crs(read_crs(source, raw.crs, "its own CRS"))
        except ValueError:
            return crs, scale
        if not own.equals(crs_2d, ignore_axis_order=True):
            source.notes.append(f"says that it is in {own.name}, which --crs overrules.")
    return crs, scale


MAX_HEIGHT = 12_000.0
"""No bed or summit is further from the sea's level [m]."""


def _vertical_axis(crs: Any) -> Any:
    return next((axis for axis in (crs.axis_info if crs else ()) if axis.direction in ("up", "down")), None)


def meters_per_z_unit(source: SurveySource, raw: Soundings, crs: Any, scale: float) -> float:
    """The unit of the heights [m]. `scale` is the number of the CRS's horizontal units in one of the file's."""
    if (unit := source.options.z_units or raw.z_unit) is not None:
        if unit not in METERS:
            source.fail(f"gives its heights in {describe(unit)}. Say which unit that is with --z-units.")
        return METERS[unit]
    if (axis := _vertical_axis(crs)) is not None:
        return float(axis.unit_conversion_factor)
    if crs is not None and crs.is_geographic:
        return 1.0
    xy_meters = scale * (1.0 if crs is None else float(horizontal_crs(crs).axis_info[0].unit_conversion_factor))
    if xy_meters in (1.0, 1000.0):
        return 1.0
    unit = min(METERS, key=lambda name: abs(METERS[name] - xy_meters))
    if not raw.one_unit:
        source.fail(f"has positions in {unit}, and no unit for its heights. Add --z-units {unit} or --z-units m.")
    source.notes.append(f"has no unit for its heights, so they are in {unit} like its positions. --z-units overrules.")
    return xy_meters


def resolve_z_sense(source: SurveySource, raw: Soundings, crs: Any) -> ZSense:
    """The heights' sign convention. Values below zero are under water in either, unless depths are mostly of land."""
    if (sense := source.options.z or raw.sense) is not None:
        return sense
    hint, axis = raw.sense_hint, _vertical_axis(crs)
    below = int(np.count_nonzero(raw.z < 0)) / max(int(np.count_nonzero(raw.z)), 1)
    if hint is None and axis is not None:
        hint = "depth" if axis.direction == "down" else "elevation"
    if hint == "elevation" or (hint == "depth" and below < 0.5):
        return hint
    if below >= (0.98 if hint == "depth" else 0.75):
        if hint == "depth" or below < 0.98:
            kind = "depths" if hint else "heights"
            source.notes.append(f"has {below:.0%} of its {kind} below zero, so up is positive. --z depth overrules.")
        return "elevation"
    source.fail(
        f"has heights from {raw.z.min():g} to {raw.z.max():g}, and does not say which way is up. "
        "Add --z depth if they grow downward, or --z elevation if they grow upward."
    )


_CHUNK = 1 << 16


def unwrap_longitudes(longitudes: Array) -> Array:
    """Longitudes, shifted if necessary so that they do not jump where the survey crosses 0 or 180 degrees."""
    if np.ptp(longitudes) <= 180:
        return longitudes
    return min((longitudes, (longitudes + 180.0) % 360.0 - 180.0, longitudes % 360.0), key=np.ptp)


class SurveyFrame:
    """The local tangent plane of `to_geodetic` at a position of the survey, or a plain offset for a local survey."""

    def __init__(self, crs: Any, scale: float, center: tuple[float, float]) -> None:
        """Centre the frame on a position. `scale` is the number of the CRS's units in one of the file's."""
        self.crs, self._scale, self._center = crs, scale, center
        self.latitude_deg = self.longitude_deg = 0.0
        if crs is not None:
            pyproj = import_optional("pyproj", "survey")
            self._ellipsoid = pyproj.Geod(ellps="WGS84")
            self._to_degrees = pyproj.Transformer.from_crs(horizontal_crs(crs), WGS84, always_xy=True)
            longitude, self.latitude_deg = self._to_degrees.transform(center[0] * scale, center[1] * scale)
            self.longitude_deg = (longitude + 180.0) % 360.0 - 180.0

    def to_world(self, x: Array, y: Array) -> Array:
        """World x and y, shape (n, 2); not finite for a position outside the CRS, or over the horizon."""
        if self.crs is None:
            return np.column_stack([x - self._center[0], y - self._center[1]]) * self._scale
        result = np.empty((len(x), 2))
        for start in range(0, len(x), _CHUNK):
            part = slice(start, start + _CHUNK)
            with np.errstate(invalid="ignore", divide="ignore"):
                result[part] = self._to_plane(*self._to_degrees.transform(x[part] * self._scale, y[part] * self._scale))
        return result

    def _to_plane(self, longitude_deg: Array, latitude_deg: Array) -> Array:
        on_earth = np.where(np.abs(latitude_deg) <= 90, latitude_deg, np.nan)
        return from_geodetic(on_earth, longitude_deg, 0.0, (self.latitude_deg, self.longitude_deg, 0.0))[:, :2]

    def from_world(self, points: Array, crs: Any) -> tuple[Array, Array]:
        """Convert to another CRS or, with none, to the file's own coordinates."""
        if self.crs is None:
            return points[:, 0] / self._scale + self._center[0], points[:, 1] / self._scale + self._center[1]
        level = np.column_stack([points, np.zeros(len(points))])
        latitude, longitude, _ = to_geodetic(level, self.latitude_deg, self.longitude_deg, 0.0)
        onto = import_optional("pyproj", "survey").Transformer.from_crs(
            WGS84, horizontal_crs(crs or self.crs), always_xy=True
        )
        x, y = onto.transform(longitude, latitude)
        return (x, y) if crs else (x / self._scale, y / self._scale)

    def ground_lengths(self, across: float, along: float) -> tuple[float, float]:
        """Ground lengths of the lines through the middle that have these lengths in the file's x and y [m]."""
        if self.crs is None:
            return across * self._scale, along * self._scale
        steps, none, lengths = np.linspace(-0.5, 0.5, 33), np.zeros(33), []
        for x, y in ((steps * across, none), (none, steps * along)):
            line = self._to_degrees.transform((self._center[0] + x) * self._scale, (self._center[1] + y) * self._scale)
            lengths.append(float(self._ellipsoid.line_length(*line)))
        return lengths[0], lengths[1]
