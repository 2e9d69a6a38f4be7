"""The `halocline import survey` command."""

import json
import shlex
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from halocline._cli.common import ForceOption, JsonOption, log, print_json, print_table

_LOG_DELAY = 3.0
"""Steps are logged only after this long, so that a quick refusal is the only line [s]."""


def _text(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


def survey(
    file: Annotated[
        Path, typer.Argument(help="XYZ or CSV, a shapefile, LAS, LAZ, ESRI ASCII, GeoTIFF, NetCDF or BAG.")
    ],
    out: Annotated[Path, typer.Option(metavar="FILE.usdc", help="A .usdc, .usda, .usd or .usdz stage.")],
    crs: Annotated[
        str | None, typer.Option("--crs", metavar="CRS", help="Such as EPSG:32748; local for unreferenced metres.")
    ] = None,
    z: Annotated[str | None, _text("depth|elevation", "Whether z is positive down or up.")] = None,
    columns: Annotated[str | None, _text("X,Y,Z", "East, north and height, by name or by number from 1.")] = None,
    layer: Annotated[str | None, _text("NAME", "The band, variable or field that holds the heights.")] = None,
    z_units: Annotated[str | None, _text("UNIT", "m, cm, mm, ft, us-ft or fathom.")] = None,
    xy_units: Annotated[str | None, _text("UNIT", "Override the CRS's horizontal unit.")] = None,
    decimal: Annotated[str | None, _text("comma|point", "The decimal mark, where 1,234 could be either.")] = None,
    no_data: Annotated[str | None, _text("VALUES", "No-data values, or none.")] = None,
    classes: Annotated[str | None, _text("N,N", "LAS classes, such as 2,40 (ground, seabed).")] = None,
    crop: Annotated[str | None, _text("W,S,E,N", "Bounds, in the file's coordinates.")] = None,
    keep_outliers: Annotated[bool, typer.Option("--keep-outliers", help="Skip outlier rejection.")] = False,
    water_level: Annotated[float, _text("M", "Water level above the survey's datum.")] = 0.0,
    cell: Annotated[float | None, _text("M", "Mesh resolution. By default the sounding spacing.")] = None,
    mesh: Annotated[str | None, _text("grid|triangles", "By default a grid, unless the soundings are sparse.")] = None,
    orthophoto: Annotated[Path | None, _text("FILE", "A georeferenced image to drape on the seabed.")] = None,
    populate: Annotated[bool, typer.Option("--populate", help="Add procedural corals and fish.")] = False,
    seed: Annotated[int, _text("N", "Seed for --populate.")] = 0,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Build a world from soundings or an elevation grid, at true scale and with its gaps marked."""
    from halocline._importers.survey.soundings import LOCAL, Decimal, MeshKind, SurveyOptions, Unit, ZSense
    from halocline._spec.schema import ConfigPath, Length, Within, parse

    place = ConfigPath("import survey")

    def parse_list(kind: Any, text: str | None, option: str, count: int | None = None) -> Any:
        if text is None:
            return None
        parts = [part.strip() for part in text.split(",")]
        if len(parts) != (count or len(parts)):
            (place / option).fail(f"takes {count} values with commas between them, not {len(parts)}.")
        return tuple(parse(kind, part, place / option) for part in parts)

    options = SurveyOptions(
        crs=LOCAL if crs is not None and crs.strip().lower() == LOCAL else crs,
        z=parse(ZSense | None, z, place / "--z"),
        columns=parse_list(str, columns, "--columns", 3),
        layer=layer,
        z_units=parse(Unit | None, z_units, place / "--z-units"),
        xy_units=parse(Unit | None, xy_units, place / "--xy-units"),
        decimal=parse(Decimal | None, decimal, place / "--decimal"),
        no_data=() if no_data is not None and no_data.lower() == "none" else parse_list(float, no_data, "--no-data"),
        classes=parse_list(Annotated[int, Within(0, 255)], classes, "--classes"),
        crop=parse_list(float, crop, "--crop", 4),
        keep_outliers=keep_outliers,
        water_level=parse(Annotated[float, Within(-1e4, 1e4)], water_level, place / "--water-level"),
        cell=parse(Length | None, cell, place / "--cell"),
        mesh=parse(MeshKind | None, mesh, place / "--mesh"),
        orthophoto=orthophoto,
        populate=populate,
        seed=parse(Annotated[int, Within(0, 2**63 - 1)], seed, place / "--seed"),
        force=force,
    )
    from halocline._importers.survey.survey import import_survey

    due = time.monotonic() + _LOG_DELAY
    done = import_survey(file, out, options, lambda step: log(step) if time.monotonic() > due else None)
    for note in done["notes"]:
        log(f"{file}: {note}")
    if as_json:
        print_json(done)
    else:
        print_table(_rows(done))


def _rows(done: dict[str, Any]) -> list[tuple[str, ...]]:
    others = {"with no data": done["points_no_data"], "left out": done["points_left_out"]}
    counts = "".join(f"; {count:,} more {what}" for what, count in others.items() if count)
    crs, origin = done["crs"] or "none: local metres", done["origin"]
    columns = ", ".join(
        f"{axis} from {json.dumps(name, ensure_ascii=False)}" for axis, name in done["columns"].items() if name
    )
    return [
        ("Wrote", ", ".join(filter(None, (done["stage"], done["preview"], done["texture"])))),
        *([("Columns", columns)] if columns else []),
        ("Soundings", f"{done['points_read']:,} read, of which {done['points_rejected']:,} rejected{counts}"),
        ("CRS", crs.split('"')[1] if '"' in crs else crs),
        *(
            [("Origin", "latitude {latitude_deg:.6f}, longitude {longitude_deg:.6f}".format(**origin))]
            if origin
            else []
        ),
        ("Size", "{:,.2f} m east by {:,.2f} m north".format(*done["size"])),
        ("Elevations", f"{done['z_min']:,.3f} to {done['z_max']:,.3f} m, with the water at {done['water_level']:g} m"),
        ("Bed", f"{done['triangles']:,} triangles, to {done['cell']:.3g} m; {done['measured']:.0%} of it measured"),
        *([("Invented", "{corals:,} corals and {fish:,} fish".format(**done["invented"]))] if done["invented"] else []),
        ("Try it", f"halocline render {shlex.quote(done['stage'])} --out view.png"),
    ]
