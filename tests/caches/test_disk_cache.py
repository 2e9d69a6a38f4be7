"""The disk cache of generated assets, and the notice that kernels are compiling."""

import os
from functools import partial

import numpy as np
import pytest
import warp as wp

from halocline import _cache
from halocline._device import announcing_compilation, start_warp
from halocline._raycast.queries import SceneData, cast_fixed
from halocline._sim.scenario_loader import load_scenario
from halocline._worlds import compose


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(_cache, "_folder", lambda: tmp_path / "kept")
    return tmp_path / "kept"


def test_an_entry_is_rebuilt_only_when_the_code_changes_or_its_file_is_damaged(folder, monkeypatch):
    numbers = iter(range(1, 10))

    def ask():
        return _cache.cached_array("test", lambda: np.full(1000, next(numbers))).mean()

    assert [ask(), ask()] == [1, 1]
    whole = next(folder.iterdir()).read_bytes()
    for number, damaged in enumerate((b"", whole[:500], whole[:4000] + b"\xff" + whole[4001:]), start=2):
        (file,) = folder.iterdir()
        file.write_bytes(damaged)
        assert [ask(), ask()] == [number, number]
    monkeypatch.setattr(_cache, "_source_hash", lambda: b"other")
    assert ask() == 5
    monkeypatch.setattr(_cache, "_folder", lambda: folder / "gone/too")
    assert [ask(), ask()] == [6, 7]


def test_lru_eviction_removes_the_least_recently_used_entry(folder, monkeypatch):
    monkeypatch.setattr(_cache, "MAX_BYTES", 20_000)
    for name in "abac":
        for file in folder.glob("*"):
            os.utime(file, (0, file.stat().st_mtime - 10))
        _cache.cached_array(name, lambda: np.zeros(1000))
    assert sorted(file.stem[-1] for file in folder.iterdir()) == ["a", "c"]


def test_a_cached_reef_equals_the_generated_one_and_is_keyed_by_its_settings(folder, monkeypatch):
    grown, build = [], compose.build_island
    monkeypatch.setattr(compose, "build_island", lambda *given: grown.append(build(*given)))

    def reef(seed=0, x=30.0, density=0.05):
        rov = {"name": "rov", "model": "bluerov2", "position": [x, -45, -0.2]}
        scenario = {"world": "reef", "reef": {"size": 80, "density": density}, "life": {"abundance": 0}}
        return load_scenario({"version": 1, "vehicles": [rov]} | scenario, seed).stage

    first, second = reef(), reef()
    assert len(grown) == 1 and first.GetRootLayer().ExportToString() == second.GetRootLayer().ExportToString()
    reef(seed=1), reef(x=30.001), reef(density=0.051)
    assert len(grown) == 4


@wp.kernel(enable_backward=False, module="unique")
def slow_to_compile(scene: SceneData, reach: wp.array(dtype=float)):
    reach[0] = cast_fixed(scene, wp.vec3(), wp.vec3(1.0, 0.0, 0.0), 2.0 * reach[0]).distance


def test_compiling_is_announced_and_a_cached_kernel_is_not(tmp_path, monkeypatch):
    start_warp()
    monkeypatch.setattr(wp.config, "kernel_cache_dir", str(tmp_path))
    told, values = [], wp.ones(1, device="cpu")
    for time in ("first", "second"):
        with announcing_compilation(partial(told.append, time)):
            wp.launch(slow_to_compile, 1, [SceneData(), values], device="cpu")
    assert told == ["first"] and values.numpy()[0] == 4
