"""The run's map covers what was surveyed, in bounded memory. OctoMap's own library reads what is written."""

import io
import json
import sys

import numpy as np
import PIL.Image
import pytest
from scipy import ndimage
from scipy.spatial import KDTree

import halocline
from halocline._console.operator import voxel_stream as console_cells
from halocline._report.plots import plot_voxels
from halocline._sim.scenario_loader import load_scenario
from halocline._usd.stage import save_stage
from support.common import cli, cli_with_peak_memory, slab, world, write_scenario
from support.occupancy_map import occupied_leaves, on_page, read_bt
from support.ros_bridge import DOWN, RosBench, TfTree, cloud_points, rov

FAN = {"name": "fan", "type": "multibeam", "rate_hz": 5} | DOWN
PLACES = (0, 2000, 5000, 10000, 15000, 20000)
TOPICS = ["/octomap_binary", "/octomap_point_cloud_centers", "/tf_static"]
FLOOR = slab(position=(0, 0, -10.55))


def distant_multibeams(places=PLACES):
    """A multibeam at each place along x, 7 m over a bed."""
    return {
        "vehicles": [rov([FAN], name=f"v{n}", position=[x, 0, -3], docked=True) for n, x in enumerate(places)],
        "props": [slab(f"bed{n}", (x, 0, -10.55), (100, 100, 1)) for n, x in enumerate(places)],
    }


def test_places_twenty_kilometres_apart_are_all_in_the_map_file(tmp_path):
    scenario = write_scenario(tmp_path / "far.yaml", **distant_multibeams())
    assert cli("run", scenario, "--duration", 0.1, "--out", tmp_path / "run").returncode == 0
    tree = read_bt((tmp_path / "run/map.bt").read_bytes())
    origin = np.array(json.loads((tmp_path / "run/summary.json").read_text())["map_origin"])
    cells = occupied_leaves(tree) + origin
    for x in PLACES:
        swath = cells[np.abs(cells[:, 0] - x) < 1]
        assert len(swath) > 40 and np.ptp(swath[:, 1]) == pytest.approx(2 * 7.05 * np.tan(np.pi / 3), abs=1)
    assert np.abs(cells[:, 2] + 10.05).max() <= tree.getResolution() / 2
    assert (tree.getLabels(np.array([[x, 0.0, -6.0] for x in PLACES]) - origin) == 0).all()


@pytest.mark.parametrize("places", [PLACES, (-1000, 7000), (500_000,), (0, 300_000)])
def test_the_live_map_lands_on_every_place_through_tf(places):
    bench = RosBench(world(**distant_multibeams(places)), TOPICS)
    cloud, binary = bench.last("/octomap_point_cloud_centers"), bench.last("/octomap_binary")
    cells = TfTree(bench.all("/tf_static")).move(cloud_points(cloud), cloud.header)
    assert KDTree(cells).query([[x, 0, -10.05] for x in places], p=np.inf)[0].max() < 0.51 * binary.resolution
    assert binary.header.frame_id == cloud.header.frame_id
    assert len(bench.told) == (binary.resolution != 0.2) == (np.ptp(places) > 13_000)


def test_a_ping_in_deep_water_costs_its_soundings_and_not_the_water_over_them():
    fan = FAN | {"max_range": 450}
    bench = RosBench(
        world([rov([fan], docked=True)], props=[slab(position=(0, 0, -200.55), size=(900, 900, 1))]), TOPICS
    )
    tree = read_bt(bench.catalog.map.as_bt())
    assert tree.size() <= 256 * 16
    cells = occupied_leaves(tree)
    assert len(cells) == 256 and cells[:, 2] == pytest.approx(-200.1, abs=1e-3)
    assert len(bench.told) == 1 and "no free space" in bench.told[0]


def test_a_map_that_is_switched_off_has_no_topics_and_a_stage_keeps_its_settings(tmp_path):
    def saved(**recording):
        scenario = {"version": 1, "world": "open-water", "vehicles": [rov([FAN])], "props": [FLOOR]}
        save_stage(
            load_scenario(scenario | {"recording": recording}).stage, path := tmp_path / f"{next(iter(recording))}.usda"
        )
        return RosBench(halocline.load(path), all)

    assert "/rov/fan" in (topics := saved(map=False).wire.topics) and not [each for each in topics if "octomap" in each]
    coarse = saved(map_cell_size=0.5)
    assert coarse.last("/octomap_binary").resolution == 0.5 and not coarse.told
    assert cloud_points(coarse.last("/octomap_point_cloud_centers"))[:, 2] == pytest.approx(-10.25)


def test_a_run_says_once_what_its_map_is_and_writes_none_when_it_is_off(tmp_path):
    scenario = write_scenario(tmp_path / "far.yaml", **distant_multibeams((0, 20000)))
    done = cli("run", scenario, "--duration", 0.3, "--out", tmp_path / "on", "--json")
    summary = json.loads(done.stdout)
    assert (summary["map_cell_size"], summary["map_free_space"]) == (0.4, True)
    assert done.stderr.count("cells of 0.4 m") == 1 and "each 0.4 m across" in (tmp_path / "on/report.html").read_text()
    done = cli("run", scenario, "--duration", 0.3, "--out", tmp_path / "off", "--json", "--set", "recording.map=false")
    assert json.loads(done.stdout)["map_cell_size"] is None and not (tmp_path / "off/map.bt").exists()


def test_a_cell_size_that_cannot_span_the_sensors_is_refused_with_one_that_can():
    with pytest.raises(halocline.InputError, match=r"recording.map_cell_size: .* 20,000 m apart. Make it 0.4,"):
        RosBench(world(**distant_multibeams((0, 20000)), recording={"map_cell_size": 0.1}))
    assert (
        RosBench(world(**distant_multibeams((0, 20000)), recording={"map_cell_size": 0.4})).catalog.map.cell_size == 0.4
    )


def test_the_console_shows_the_whole_of_a_map_that_has_more_cells_than_a_page(monkeypatch):
    monkeypatch.setattr(console_cells, "MAX_CELLS", 100)
    bench = RosBench(world(**distant_multibeams((0, 200, 400))))
    cells, octomap = console_cells.VoxelDeltaEncoder(bench.catalog.map), bench.catalog.map
    rows = b""
    for sensor in bench.catalog.mappers:
        octomap.insert(sensor)
        rows += cells.delta()
    for heard in (rows, cells.keyframe()):
        centers, size = on_page(heard, 0.2)
        assert len(centers) <= 100 and KDTree(centers).query(octomap.occupied(), p=np.inf)[0].max() < size / 2


def test_the_reports_plot_shows_small_patches_far_from_a_large_one():
    field = np.mgrid[0:100:0.2, 0:100:0.2, -10:-9].reshape(3, -1).T
    points = np.concatenate([field, [[x, 50, -10] for x in PLACES[1:]]])
    picture = np.asarray(PIL.Image.open(io.BytesIO(plot_voxels(points))).convert("RGB"), dtype=int)
    left_of_the_colour_bar = picture[:, : int(0.88 * picture.shape[1])]
    assert ndimage.label(np.ptp(left_of_the_colour_bar, axis=2) > 40)[1] == len(PLACES)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads peak memory in Linux's unit")
@pytest.mark.parametrize(("depth", "max_range"), [(200, 450), (20, 45)])
def test_ten_minutes_of_survey_take_under_a_gigabyte_and_are_all_mapped(tmp_path, depth, max_range):
    sensors = [{"name": kind, "type": kind} for kind in ("imu", "compass")]
    sensors += [{"name": "gps", "type": "gps", "position": [0, 0, 0.4]}]
    sensors += [FAN | {"position": [0, 0, -0.2], "max_range": max_range}]
    scenario = write_scenario(
        tmp_path / "deep.yaml",
        dt=0.01,
        props=[slab(position=(0, 0, -depth - 1.05), size=(3000, 3000, 2), label="terrain")],
        vehicles=[{"name": "boat", "model": "blueboat", "position": [0, 0, 0], "pilot": "mission", "sensors": sensors}],
        tasks=[{"type": "reach", "position": [1400, 0], "radius": 3}],
    )
    # Compiling the kernels has its own peak.
    cli("run", scenario, "--duration", 0.1, "--out", tmp_path / "first")
    _, peak = cli_with_peak_memory("run", scenario, "--duration", 600, "--out", tmp_path / "run")
    summary = json.loads((tmp_path / "run/summary.json").read_text())
    assert peak < 1e9 and summary["sim_time"] == 600 and (tmp_path / "run/report.html").exists()

    cells = occupied_leaves(read_bt((tmp_path / "run/map.bt").read_bytes()))
    length, half_swath = summary["vehicles"]["boat"]["distance"], 0.95 * depth * np.tan(np.pi / 3)
    surveyed = np.mgrid[20 : length - 20 : 5, -half_swath:half_swath:5, -depth : 1 - depth].reshape(3, -1).T
    assert length > 800 and KDTree(cells).query(surveyed)[0].max() < 0.025 * depth + 0.3
