"""The `halocline map` and `halocline measure` commands."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any

import typer

from halocline._cli.common import (
    ForceOption,
    JsonOption,
    ScenarioArgument,
    SeedOption,
    SetOption,
    check_suffix,
    log,
    output_file,
    print_json,
    print_table,
)
from halocline._errors import InputError, suggest

_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg")


def draw_map(
    scenario: ScenarioArgument,
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .png or .jpg, or an .html page with both views.")],
    view: Annotated[str, typer.Option(help="satellite or depth.")] = "satellite",
    area: Annotated[
        str | None,
        typer.Option(metavar="W,S,E,N", help='Bounds [m], or "observations" to fit them. By default the world.'),
    ] = None,
    resolution: Annotated[
        float | None, typer.Option(metavar="M", help="Pixel size. The longer side has 1,400, or up to 4,000.")
    ] = None,
    seed: SeedOption = None,
    settings: SetOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Draw an orthographic map of the world, with its observations."""
    suffix, view = check_suffix(out, (*_IMAGE_SUFFIXES, ".html")), view.lower()
    from halocline._maps.export import VIEWS, MapSheet, render_page
    from halocline._maps.layout import choose_grid

    if view not in VIEWS:
        raise InputError(f'--view cannot be "{view}". {suggest(view, VIEWS)}')
    with output_file(out, force) as output:
        site = _load_site(scenario, seed, settings)
        output.check()
        frame = choose_grid(site, area, resolution)
        sheet = MapSheet(site, frame, Path(scenario).stem, log)
        picture = None if suffix == ".html" else sheet.draw(view, suffix)
        output.write(picture.data if picture else render_page(sheet, view))
    if as_json:
        placing = {"area": frame.area, "resolution": frame.pixel, "pixels": picture and picture.box}
        print_json({"file": str(out), "view": view, **placing, **site.observations()})
    else:
        print(f"Wrote {out}")


def measure(
    scenario: ScenarioArgument,
    points: Annotated[
        list[str],
        typer.Argument(
            metavar="POINT...",
            help="X,Y in metres; geo:LATITUDE,LONGITUDE; grid:EASTING,NORTHING; a marker's title or number; "
            "or a transect's title.",
        ),
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The profile: a .csv table, or a .png or .jpg chart.")
    ] = None,
    seed: SeedOption = None,
    settings: SetOption = None,
    force: ForceOption = False,
    as_json: JsonOption = False,
) -> None:
    """Measure the depth at points, and the distances, bearings and seabed profile between them."""
    suffix = out and check_suffix(out, (".csv", *_IMAGE_SUFFIXES))
    from halocline._maps import measure as measures
    from halocline._maps.measure import parse_points

    with output_file(out, force) if out else nullcontext() as output:
        site = _load_site(scenario, seed, settings)
        found = parse_points(site, points)
        profile = measures.sample_profile(site, found)
        result = measures.measure(site, found, profile)
        if output and suffix:
            from halocline._maps.depth_profile import plot_profile, profile_csv

            if len(found) < 2:
                raise InputError("--out is for a profile, which needs two points or a transect.")
            drawn = (site, found, profile)
            output.write(profile_csv(*drawn) if suffix == ".csv" else plot_profile(*drawn, suffix))
    if as_json:
        print_json(result | {"file": out and str(out)})
        return
    _print_measures(result)
    if out:
        print(f"Wrote {out}")


def _load_site(scenario: str, seed: int | None, settings: list[str] | None) -> Any:
    from halocline._maps.site import MapSite
    from halocline._sim.scenario_loader import load_scenario

    return MapSite(load_scenario(scenario, seed, settings or ()))


def _print_measures(result: dict[str, Any]) -> None:
    points = [
        {
            "Point": f"{number} {point['title'] or ''}",
            "x (m)": _format(point["position"][0]),
            "y (m)": _format(point["position"][1]),
            "Latitude": _format(point["latitude_deg"], ".7f"),
            "Longitude": _format(point["longitude_deg"], ".7f"),
            "Depth (m)": _format(point["depth"]),
            "Bed's depth (m)": _format(point["bed_depth"]) if point["bed_depth"] != point["depth"] else "",
            "Bed": {True: "measured", False: "filled in", None: ""}[point["measured"]],
        }
        for number, point in enumerate(result["points"], start=1)
    ]
    _print_rows(points)
    legs = {f"{number} to {number + 1}": leg for number, leg in enumerate(result["legs"], start=1)}
    rows = [
        {
            "Leg": name,
            "Level (m)": _format(leg["level_distance"]),
            "Straight (m)": _format(leg["straight_distance"]),
            "Along the bed (m)": _format(leg["bed_distance"]),
            "Bearing (°)": _format(leg.get("bearing_deg"), ".1f"),
            "Shallowest (m)": _format(leg["shallowest"]),
            "Deepest (m)": _format(leg["deepest"]),
            "Measured": _format(leg["measured_share"], ".0%"),
        }
        for name, leg in (legs | ({"Total": result["total"]} if len(legs) > 1 else {})).items()
    ]
    if rows:
        print()
        _print_rows(rows)


def _format(value: float | None, spec: str = ".2f") -> str:
    return "" if value is None else format(value, spec)


def _print_rows(rows: list[dict[str, str]]) -> None:
    """Print a table without its empty columns."""
    headings = tuple(heading for heading in rows[0] if any(row[heading] for row in rows))
    print_table([headings, *(tuple(row[heading] for heading in headings) for row in rows)])
