"""Export of a depth profile, as a CSV table and as a chart."""

import csv
import io

import numpy as np
from matplotlib.figure import Figure

from halocline._maps.layout import INK, MUTED, UNMEASURED, encode_figure, plot_style, truncate
from halocline._maps.measure import DepthProfile, MeasurePoint
from halocline._maps.site import MapSite

_HEADINGS = ("distance", "x", "y", "latitude", "longitude", "depth", "measured", "point")


def _labels(points: list[MeasurePoint]) -> list[str]:
    """Each point's label. A transect's corners share one title, which only the first shows."""
    before = ["", *(point.title for point in points)]
    return [point.title if point.title != title else "" for point, title in zip(points, before, strict=False)]


def profile_csv(site: MapSite, points: list[MeasurePoint], profile: DepthProfile) -> bytes:
    # A spreadsheet would take a title that starts with a sign for a formula.
    titles = [f"'{each.title}" if each.title.startswith(tuple("=+-@\t\r")) else each.title for each in points]
    stops = {stop: title or number for number, (stop, title) in enumerate(zip(profile.stops, titles, strict=True), 1)}
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(_HEADINGS)
    for index, (distance, place) in enumerate(zip(profile.distances, site.describe(profile.positions), strict=True)):
        measured = None if place["measured"] is None else int(place["measured"])
        where = [*place["position"][:2], place["latitude_deg"], place["longitude_deg"]]
        writer.writerow([round(float(distance), 3), *where, place["bed_depth"], measured, stops.get(index)])
    return text.getvalue().encode()


def plot_profile(site: MapSite, points: list[MeasurePoint], profile: DepthProfile, suffix: str) -> bytes:
    unit, metres = ("km", 1000.0) if profile.distances[-1] > 5000 else ("m", 1.0)
    along, depths = profile.distances / metres, site.level - profile.positions[:, 2]
    own = site.level - np.array([point.position[2] for point in points])
    shallowest, deepest = np.fmin.reduce([*depths, *own]), np.fmax.reduce([*depths, *own])
    # The surface is left out where it would flatten a deep bed into a line.
    top = min(shallowest, 0.0) if shallowest < 3 * (deepest - shallowest) else shallowest
    padding = 0.12 * max(deepest - top, 0.5)
    top, bottom, length = top - padding, deepest + padding, max(along[-1], 1e-3)
    with plot_style():
        figure = Figure(figsize=(11, 4.6), dpi=140, layout="constrained")
        axes = figure.subplots()
        axes.fill_between(along, 0.0, np.maximum(np.nan_to_num(depths, nan=bottom), 0), color="#cfe9f3", linewidth=0)
        axes.axhline(0.0, color="#3f8fb8", linewidth=1.0)
        axes.fill_between(along, depths, bottom, color="#d9c9a3", linewidth=0)
        if (filled := ~site.is_measured(profile.positions)).any():
            keys = {"facecolor": "#eeeae0", "edgecolor": MUTED, "hatch": "////", "linewidth": 0, "label": UNMEASURED}
            axes.fill_between(along, depths, bottom, where=filled, **keys)
            figure.legend(loc="outside lower right", frameon=False)
        axes.plot(along, depths, color="#5c4a2a", linewidth=1.2)
        axes.plot(along[profile.stops], own, "o", color="white", markeredgecolor=INK, markersize=6, clip_on=False)
        stops = zip(along[profile.stops], _labels(points), points, strict=True)
        free = -np.inf
        for number, (at, name, point) in enumerate(stops, start=1):
            label = truncate(name, 24) if point.title else str(number)
            if label and (share := at / length) >= free:
                axes.axvline(at, color=MUTED, linewidth=0.6, dashes=(3, 3))
                side = "right" if share > 0.85 else "left"
                axes.text(at, 1.015, label, transform=axes.get_xaxis_transform(), ha=side, va="bottom", weight="bold")
                free = share + 0.01 * (len(label) + 2)
        axes.set(xlim=(0, length), ylim=(bottom, top), xlabel=f"Level distance ({unit})", ylabel="Depth (m)")
        axes.spines[["top", "right"]].set_visible(False)
        axes.ticklabel_format(useOffset=False)
        axes.set_title("Profile of the bed", loc="left", fontsize=14, weight="bold", pad=24)
        figure.draw_without_rendering()
        stretch = (axes.bbox.height / (bottom - top)) / (axes.bbox.width / (length * metres))
        axes.set_title(f"Vertical exaggeration {float(f'{stretch:.2g}'):g}", loc="right", color=MUTED, size=9.5, pad=24)
        return encode_figure(figure, suffix)
