"""Site metadata for the twin: observations, georeference, colour maps and data provenance."""

from dataclasses import replace
from typing import Any

import numpy as np

from halocline import __version__
from halocline._console.scene.buffers import ArrayPacker
from halocline._console.scene.lighting import make_slider_tables, sky_uniforms
from halocline._frames import Array
from halocline._maps import layers
from halocline._maps.export import pack_observations
from halocline._maps.layers import LAND_COLORMAP, fit_depth_scale
from halocline._maps.layout import MapGrid
from halocline._maps.site import MapSite, bounding_corners
from halocline._ocean.optics import coefficients, make_optics
from halocline._sim.simulation import Simulation, core_of
from halocline._spec.observations import PIN_COLORS

_SOUNDINGS, _GAP_CELLS, _DEGREE_NODES = 200, 1400, 17
"""Sample counts along the longer side of the world."""
_DIVING_DEPTHS = (2.5, 15.0)
_CUTAWAY_HEIGHT = 1.95
"""Cutaway height of a house's overview, above its lowest floor [m]."""


def pack_site(
    arrays: ArrayPacker, sim: Simulation, corners: Array, title: str
) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The metadata, with positions in the world frame, and the photo files. `corners` bound the world."""
    site = MapSite(replace(core_of(sim).loaded, scenario=core_of(sim).environment.settings))
    observed, jpegs = pack_observations(site)
    photos = {f"photo-{number}.jpg": jpeg for number, jpeg in enumerate(jpegs, start=1)}
    for each in (*observed["markers"], *observed["transects"]):
        # A page would put headings that look like numbers first, if they were keys.
        each["details"] = list(each["details"].items())
    beds = bounding_corners(site.bed.solids)
    ground = beds if len(beds) else corners
    points = np.concatenate(list(_fit_grid(ground, _SOUNDINGS).strips()))
    depths = site.level - site.bed(points)
    shallowest = np.nanquantile(depths, 0.25) if np.isfinite(depths).any() else 0.0
    data = {
        "title": title,
        "description": site.scenario.description,
        "release": __version__,
        "meanLevel": site.level,
        **observed,
        "photos": list(photos),
        "ratings": list(PIN_COLORS.items()),
        "provenance": _provenance(site, bool(core_of(sim).life)),
        "gaps": _pack_gaps(arrays, site, ground),
        "degrees": _lat_lon_grid(site, np.concatenate([corners, *(marker.position[None] for marker in site.markers)])),
        "depthScale": _depth_scale(depths),
        "satellite": _satellite(site),
        "conditions": make_slider_tables(site.scenario),
        "start": _dive_start(site, points, depths),
        "cut": min(
            (float(room.bounds[0, 2]) + _CUTAWAY_HEIGHT for room in core_of(sim).loaded.rooms.values()), default=None
        ),
        # Where the water hides the bed from above, only the colours of depth show it.
        "hidden": bool(shallowest * coefficients(site.scenario.water)[2].min() > 1.5),
    }
    return data, photos


def _fit_grid(corners: Array, cells: int) -> MapGrid:
    low, high = corners[:, :2].min(axis=0), corners[:, :2].max(axis=0)
    pixel = max(float((high - low).max()), 1.0) / cells
    columns, rows = np.maximum(np.ceil((high - low) / pixel - 1e-6), 1).astype(int).tolist()
    return MapGrid(float(low[0]), float(high[1]), pixel, rows, columns)


def _provenance(site: MapSite, animals: bool) -> dict[str, Any]:
    if isinstance(site.scenario.world, str):
        notes = [f"This world is invented, from seed {site.scenario.seed}; nothing in it was measured."]
        kind = "invented"
    elif site.is_survey:
        kind, notes = "surveyed", ["The bed's shape was measured, but for any gaps in the survey, which are filled in."]
        if not any(solid.mesh.uv_map for solid in site.bed.solids):
            notes.append("The bed's colours are not from a photograph.")
    else:
        kind, notes = "own", ["This world is from a file that does not say what in it was measured."]
    if kind != "invented":
        notes += ["The corals and other life on the bed are invented, not surveyed."] * site.has_invented_life
        notes.append(f"The water, the light{', the animals' * animals} and any vehicles or props are simulated.")
    if site.markers or site.transects:
        notes.append("The markers and the transects are from the scenario's files of observations.")
    return {"kind": kind, "notes": notes}


def _pack_gaps(arrays: ArrayPacker, site: MapSite, ground: Array) -> dict[str, Any] | None:
    """The mask of the survey's filled gaps, in rows from north to south."""
    if not site.is_survey:
        return None
    grid = _fit_grid(ground, _GAP_CELLS)
    filled = np.concatenate([~site.is_measured(points) for points in grid.strips()])
    return {"area": grid.area, "columns": grid.columns, "cells": arrays.add(filled[:, None])} if filled.any() else None


def _lat_lon_grid(site: MapSite, corners: Array) -> dict[str, Any] | None:
    """A grid of latitudes and longitudes, which the page interpolates bilinearly."""
    if not site.georeference.is_known:
        return None
    low, high = corners[:, :2].min(axis=0) - 100.0, corners[:, :2].max(axis=0) + 100.0
    nodes = np.stack(np.meshgrid(*np.linspace(low, high, _DEGREE_NODES).T), axis=-1)
    latitudes, longitudes = site.georeference.to_degrees(nodes)
    middle = site.georeference.origin.longitude_deg
    longitudes = middle + (longitudes - middle + 180.0) % 360.0 - 180.0
    return {"area": [*low, *high], "latitudes": latitudes.round(9).tolist(), "longitudes": longitudes.round(9).tolist()}


def _depth_scale(depths: Array) -> dict[str, Any]:
    scale = fit_depth_scale(depths) or fit_depth_scale(np.array([0.1, 1.0]))
    assert scale is not None
    norm = scale.colors.norm
    return {
        "low": float(norm.vmin),
        "high": float(norm.vmax),
        "gamma": float(norm.gamma),
        "levels": scale.levels,
        "colors": scale.colors.cmap(np.linspace(0.0, 1.0, 61), bytes=True).tolist(),
        "land": LAND_COLORMAP([0.0, 1.0])[:, :3].round(4).tolist(),
        "hasLand": bool((depths < 0).any()),
    }


def _satellite(site: MapSite) -> dict[str, Any]:
    return {
        "sky": sky_uniforms(make_optics(site.scenario.water, layers.clear_sky(site))),
        "glint": layers.SKY_GLINT.tolist(),
        "numbers": [layers.SURFACE_TRANSMITTANCE, layers.DEEP_REFLECTANCE, layers.EXPOSURE, layers.SHOULDER],
    }


def _dive_start(site: MapSite, points: Array, depths: Array) -> dict[str, Any]:
    """The target position and heading of the first dive."""
    poses = [(each.position, each.rpy_deg) for each in site.scenario.vehicles or site.scenario.props]
    for position, rpy_deg in poses:
        return {"position": list(position or (0, 0, 0)), "heading": 90.0 - (rpy_deg[2] if rpy_deg else 0.0)}
    for marker in site.markers:
        return {"position": marker.position.tolist(), "heading": 0.0}
    middle = points.mean(axis=0)
    if not np.isfinite(depths).any():
        return {"position": [*middle, site.level - 3.0], "heading": 0.0}
    min_depth, max_depth = _DIVING_DEPTHS
    penalty = 1e3 * np.maximum(min_depth - depths, 0.0) + np.maximum(depths - max_depth, 0.0)
    best = np.nanargmin(penalty + np.linalg.norm(points - middle, axis=1))
    return {"position": [*points[best], site.level - depths[best]], "heading": 0.0}
