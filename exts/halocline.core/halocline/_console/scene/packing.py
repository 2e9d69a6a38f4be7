"""Serialisation of a simulation's static scene and live state, for `web/world` to render."""

import json
import math
from functools import lru_cache
from typing import Any

import numpy as np

from halocline._console.scene.animals import pack_band, pose_bytes
from halocline._console.scene.light import sky_row, water_row, wave_rows
from halocline._console.scene.parts import by_texture, pack_parts, read_roles
from halocline._console.scene.recording import record_life, visitor
from halocline._console.scene.shapes import pack_mesh
from halocline._console.scene.store import Store
from halocline._console.scene.surfaces import Surfaces
from halocline._frames import matrix_from_rpy
from halocline._maps.site import corners_of
from halocline._ocean.optics import make_optics
from halocline._ocean.sky import Sky
from halocline._sim.simulation import Simulation, core_of
from halocline._sim.vehicle import handle_of
from halocline._spec.environment import WaterSpec
from halocline._spec.files import FORMAT_VERSION
from halocline._spec.vehicle import LampSpec

GLOBAL = "haloclineScene"


def scene_files(sim: Simulation, twin: bool, title: str = "") -> dict[str, bytes]:
    """Pack `scene.js` and any photos. With `twin`, fish motion is recorded first and the simulation is then reset."""
    core, store, surfaces = core_of(sim), Store(), Surfaces()
    world, prepared = core.context, core.loaded
    origin, solids = world.scene.origin, read_roles(prepared)
    places = [vehicle.position[:1] for vehicle in sim.vehicles.values()]
    corners = corners_of([solid for _, solid in solids])
    corners = corners if len(corners) else np.concatenate(places or [origin[None]])
    scene: dict[str, Any] = {
        "version": FORMAT_VERSION,
        "origin": origin.tolist(),
        "bounds": [(corners.min(axis=0) - origin).tolist(), (corners.max(axis=0) - origin).tolist()],
        "parts": pack_parts(store, surfaces, solids, origin, prepared.source),
        "vehicles": [_pack_vehicle(store, surfaces, sim, name) for name in sim.vehicles],
        "bands": [pack_band(store, band) for band in core.life.troupe.bands] if core.life else [],
        "waves": wave_rows(world.water, world.seed),
        "current": world.water.spec.current,
        "snow": world.water.spec.snow,
        "plumes": [
            {"source": (each.position - origin).tolist(), "height": each.height, "color": each.color}
            for each in world.lighting.sources
        ],
        "state": live_state(sim)[0],
    }
    photos: dict[str, bytes] = {}
    if twin:
        # Imported only now, since it brings in matplotlib.
        from halocline._console.scene.site import pack_site

        site, photos = pack_site(store, sim, corners, title)
        # Spawn fish where a visitor goes: half of them at the first dive site, and half at the markers.
        markers = [each["position"] for each in site["markers"]]
        haunts = np.array([site["start"]["position"]] * (len(markers) or 1) + markers, dtype=float)
        scene["twin"] = site | record_life(store, sim, haunts)
        scene["bands"].append(pack_band(store, visitor()))
    scene |= surfaces.packed(store)
    scene |= store.packed()
    return {"scene.js": f"window.{GLOBAL} = {json.dumps(scene, separators=(',', ':'))};\n".encode(), **photos}


def live_state(sim: Simulation) -> tuple[dict[str, Any], bytes]:
    """The state of the first environment, with vehicle positions in the world frame, and the animals' pose bytes."""
    lighting, life = core_of(sim).context.lighting, core_of(sim).life
    vehicles = {
        name: {
            "position": vehicle.position[0].tolist(),
            "orientation": vehicle.orientation[0].tolist(),
            "lamps": {lamp: bool(lit[0]) for lamp, lit in vehicle.lamps.items()},
        }
        for name, vehicle in sim.vehicles.items()
    }
    state = {"time": sim.time, "level": sim.water.level, "vehicles": vehicles, **_light(lighting.water, lighting.sky)}
    return state, pose_bytes(life.poses) if life else b""


@lru_cache(maxsize=1)
def _light(water: WaterSpec, sky: Sky) -> dict[str, Any]:
    optics = make_optics(water, sky)
    return {"water": water_row(optics), "sky": sky_row(optics)}


def _pack_vehicle(store: Store, surfaces: Surfaces, sim: Simulation, name: str) -> dict[str, Any]:
    mesh = core_of(sim).vehicle_solids[name].mesh
    parts = [
        {"shape": pack_mesh(store, each), **(surfaces.texture(each.skin.textures[0]) if each.skin else {})}
        for each in by_texture(mesh)
    ]
    lamps = [_pack_lamp(lamp) for lamp in handle_of(sim.vehicles[name]).body.model.lamps]
    return {"name": name, "size": mesh.size, "parts": parts, "lamps": lamps}


def _pack_lamp(lamp: LampSpec) -> dict[str, Any]:
    """Serialise a lamp, with the beam model of `Lighting.place_lamps`."""
    sharpness = math.log(0.5) / math.log(math.cos(math.radians(lamp.beam_deg / 2)))
    return {
        "name": lamp.name,
        "position": lamp.position,
        "axis": matrix_from_rpy(np.radians(lamp.rpy_deg))[:, 0].tolist(),
        "intensity": lamp.lumens * (sharpness + 1.0) / math.tau,
        "sharpness": sharpness,
    }
