"""A damaged file in Warp's kernel cache is compiled again. Each process here has a cache of the test's own."""

import json
import os
import random
import shutil
import subprocess
import sys

import pytest

from support.common import cli

PROGRAM = """
import warp as wp
from halocline._device import get_device

@wp.kernel(enable_backward=False)
def cube(numbers: wp.array(dtype=int)):
    numbers[wp.tid()] = wp.tid() * wp.tid() * wp.tid()

device = get_device("cpu")
wp.launch(cube, 4, [numbers := wp.zeros(4, dtype=int, device=device)], device=device)
print(numbers.numpy().tolist())
"""
CUBES = "[0, 1, 8, 27]"
DAMAGE = {
    "empty": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "garbage": lambda data: random.Random(0).randbytes(len(data)),
    "zeroed within": lambda data: data[:64] + bytes(len(data[64:-64])) + data[-64:],
}


def cache_environment(folder):
    return os.environ | {"WARP_CACHE_PATH": str(folder / "cache")}


def start(folder):
    command = [sys.executable, folder / "cubes.py"]
    return subprocess.Popen(
        command, env=cache_environment(folder), stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def finish(process):
    """Its result, and what it said on standard error. Older Warps also talk of CUDA where there is no GPU."""
    out, err = process.communicate()
    return out.rstrip().rpartition("\n")[2], "\n".join(line for line in err.splitlines() if "CUDA" not in line)


def damage(folder, pattern, how):
    file = next(folder.rglob(pattern))
    file.write_bytes(DAMAGE[how](file.read_bytes()))
    return file


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    ((folder := tmp_path_factory.mktemp("kernels")) / "cubes.py").write_text(PROGRAM)
    assert finish(start(folder)) == (CUBES, "")
    return folder


@pytest.fixture
def folder(built, tmp_path):
    return shutil.copytree(built, tmp_path / "copy")


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("pattern", "how", "has_checksums"),
    [
        ("*.o", "zeroed within", True),
        ("*.meta", "truncated", False),
        *(
            slow(pattern, how, has_checksums)
            for pattern, has_checksums in (("*.o", True), ("*.o", False), ("*.meta", True), ("*.meta", False))
            for how in ("empty", "truncated", "garbage")
        ),
    ],
)
def test_a_damaged_file_is_recompiled_with_one_warning(folder, pattern, how, has_checksums):
    for checksum in [] if has_checksums else list(folder.rglob("*.crc32")):
        checksum.unlink()
    file = damage(folder, pattern, how)
    assert finish(start(folder)) == (CUBES, f"{file}: was damaged, so its kernels are compiled again.")
    rebuilt = file.stat().st_mtime_ns
    assert finish(start(folder)) == (CUBES, "") and file.stat().st_mtime_ns == rebuilt


@pytest.mark.slow
def test_processes_that_share_a_damaged_cache_all_run(folder):
    damage(folder, "*.o", "garbage")
    assert [finish(each)[0] for each in [start(folder) for _ in range(3)]] == [CUBES] * 3


def test_a_slow_process_does_not_discard_what_a_quick_one_has_rebuilt(folder, monkeypatch):
    from halocline import _kernel_cache

    file, look = damage(folder, "*.o", "empty"), _kernel_cache._damaged_file

    def look_and_be_overtaken(entry):
        found = look(entry)
        assert finish(start(folder))[0] == CUBES
        return found

    monkeypatch.setattr(_kernel_cache, "_damaged_file", look_and_be_overtaken)
    _kernel_cache.discard_if_damaged(file.parent)
    assert file.stat().st_size > 0


def test_doctor_runs_a_kernel_and_rebuilds_one_that_is_damaged(tmp_path):
    def kernels():
        done = cli("doctor", "--json", env=cache_environment(tmp_path))
        findings = json.loads(done.stdout[done.stdout.index("{") :])["findings"]
        return done.returncode, {each["name"]: each for each in findings}.get("Kernels")

    assert kernels()[0] == 0 and list(tmp_path.rglob("*.o"))
    file = damage(tmp_path, "*.o", "truncated")
    status, finding = kernels()
    assert status == 0 and finding["found"].startswith("Ran one on cpu")
    assert finding["found"].endswith(f"rebuilt damaged {file.name}")
    assert kernels()[1]["found"].endswith("none damaged")
