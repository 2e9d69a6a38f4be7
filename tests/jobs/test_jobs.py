import itertools
import json
import os
import pickle
import random
import shutil
import signal
import socket
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import halocline
from halocline import DivergenceError, InputError
from halocline._cli.common import make_executor
from halocline._jobs import backend, file_staging, ray_cluster, ray_worker
from halocline._jobs.backend import JobOutcome
from halocline._jobs.local import LocalBackend
from halocline._jobs.pool import BACKLOG, MAX_ATTEMPTS, ExecutorConfig, WorkerCrashError, dispatch, imap
from halocline._sim.scenario_loader import load_scenario
from support.common import slab, write_scenario
from support.jobs import act, share_of_cores, square_by_a_new_kernel, view
from support.ray_cluster import TESTS, cluster, error_lines, is_alive, wait_for
from support.sweep import EYE, team_folder

TWO = ExecutorConfig(2)
PREAMBLE = (
    f"import sys; sys.path.insert(0, {str(TESTS)!r}); from halocline._jobs.pool import *; from support.jobs import *"
)


class ShufflingBackend:
    """Workers that end their jobs in any order, and die as often at each as that job says."""

    def __init__(self, size, seed):
        self.size, self.random, self.running, self.tries = size, random.Random(seed), {}, {}

    def start(self, number, job):
        assert number not in self.running and len(self.running) < self.size
        self.running[number], self.tries[number] = job, self.tries.get(number, 0) + 1

    def collect(self):
        deaths = self.running.pop(number := self.random.choice(list(self.running)))[1]
        return number, JobOutcome(crash="shot") if self.tries[number] <= deaths else JobOutcome(number)


@given(st.lists(st.integers(0, MAX_ATTEMPTS + 1), max_size=60), st.integers(1, 5), st.integers(0, 99), st.booleans())
def test_each_job_comes_back_once_and_few_are_held_whatever_the_workers_do(deaths, size, seed, in_order):
    crew, back = ShufflingBackend(size, seed), []
    for (number, died), outcome in dispatch(crew, enumerate(deaths), in_order):
        assert len(crew.tries) - len(back) <= BACKLOG * size
        assert outcome == (JobOutcome(number) if died < MAX_ATTEMPTS else JobOutcome(crash="shot"))
        assert crew.tries[number] == min(died + 1, MAX_ATTEMPTS)
        back.append(number)
    assert (back if in_order else sorted(back)) == list(range(len(deaths)))


def test_workers_persist_between_jobs_and_end_with_an_endless_iterator():
    drawn = itertools.count()
    jobs = (("nap", 0.3 if number == 0 else 0) for number in drawn)
    with closing(imap(act, jobs, TWO)) as results:
        taken = list(itertools.islice(results, 20))
    assert [result["value"] for _, result in taken] == [0.3] + [0] * 19
    assert next(drawn) <= 20 + 2 * BACKLOG and max(result["jobs"] for _, result in taken) >= 10
    workers = {result["pid"] for _, result in taken}
    assert len(workers) == 2 and os.getpid() not in workers and not any(map(is_alive, workers))


def test_one_worker_is_this_process_unless_a_crash_is_to_be_survived():
    assert next(imap(act, [("nap", 0)] * 2, ExecutorConfig(1)))[1]["pid"] == os.getpid()
    jobs = [("die", None), ("nap", 0)]
    (_, lost), (_, fine) = imap(act, jobs, ExecutorConfig(1), on_crash=lambda job, cause: cause)
    assert lost == "its worker died 3 times over (killed by SIGKILL)" and fine["pid"] != os.getpid()
    assert list(imap(act, [], TWO, on_crash=print)) == []


def test_a_worker_that_exits_or_is_killed_in_mid_reply_fails_only_its_own_job():
    jobs = [("exit", 7), ("die replying", None), ("nap", 0.5)]
    (_, left), (_, cut), (_, fine) = imap(act, jobs, ExecutorConfig(3), on_crash=lambda job, cause: cause)
    assert left.endswith("(exit status 7)") and cut.endswith("(killed by SIGKILL)") and fine["value"] == 0.5


def test_a_worker_that_dies_while_idle_is_replaced():
    with closing(LocalBackend(act, 1)) as local:
        local.start(0, ("nap", 0))
        os.kill(first := local.collect()[1].result["pid"], signal.SIGKILL)
        wait_for(lambda: not Path(f"/proc/{first}").exists())
        local.start(1, ("nap", 0))
        assert local.collect()[1].result["pid"] != first


def test_ctrl_c_while_a_worker_starts_with_a_large_job_is_silent():
    script = f"""{PREAMBLE}; signal.signal(signal.SIGINT, signal.default_int_handler)
local = LocalBackend(act, 1)
try: local.start(0, ("echo", bytes(10**6))); time.sleep(0.03); os.killpg(0, signal.SIGINT); time.sleep(60)
except KeyboardInterrupt: local.close()"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, start_new_session=True, timeout=50)
    assert (done.returncode, done.stderr) == (0, b"")


def test_a_job_whose_worker_dies_is_retried_a_bounded_number_of_times(tmp_path):
    results = imap(act, [("die once", str(tmp_path / "died")), ("nap", 0), ("die", None)], TWO)
    assert [next(results)[1]["value"] for _ in range(2)] == [str(tmp_path / "died"), 0] and (tmp_path / "died").exists()
    with pytest.raises(WorkerCrashError, match=r"died 3 times over \(killed by SIGKILL\)"):
        next(results)


@pytest.mark.parametrize(
    ("cause", "kind", "words"),
    [
        ("input", InputError, r"^a.yaml: no\.$"),
        ("diverge", DivergenceError, '"rov" diverged at t = 2.0000 s'),
        ("bug", KeyError, "support/jobs.py"),
        ("unpicklable", RuntimeError, "UnpicklableError: ab"),
    ],
)
def test_an_error_in_a_worker_is_raised_here_in_its_turn(cause, kind, words):
    results = imap(act, [("nap", 0.1), ("raise", cause)], TWO)
    assert next(results)[0] == ("nap", 0.1)
    with pytest.raises(kind, match=words):
        next(results)


def test_what_a_worker_prints_stays_off_standard_output(capfd):
    list(imap(act, [("print", "ahoy")] * 2, TWO))
    printed = capfd.readouterr()
    assert printed.out == "" and printed.err.count("ahoy") == 2


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_no_worker_outlives_its_driver(tmp_path, ending):
    script = f"""{PREAMBLE}; import signal, halocline._jobs.local as local; local.available_cores = lambda: 2
signal.signal(signal.SIGINT, signal.default_int_handler)
try: list(imap(act, [("stay", {str(tmp_path)!r})] * 4, ExecutorConfig(2)))
except KeyboardInterrupt: pass"""
    with subprocess.Popen([sys.executable, "-c", script], stderr=subprocess.PIPE, start_new_session=True) as driver:
        wait_for(lambda: len(list(tmp_path.iterdir())) == 2)
        os.killpg(driver.pid, ending)
        wait_for(lambda: not any(is_alive(int(each.name)) for each in tmp_path.iterdir()), 60)
        assert driver.stderr.read() == b""


def test_cores_memory_and_a_containers_limits_each_bound_the_workers(tmp_path, monkeypatch):
    monkeypatch.setattr("halocline._device.CORES", 16)
    monkeypatch.setattr(backend, "_CGROUP", tmp_path)
    monkeypatch.setattr(backend, "_MEMINFO", tmp_path / "meminfo")
    (tmp_path / "meminfo").write_text("MemTotal: 900000 kB\nMemAvailable:   500000 kB\n")
    (tmp_path / "cpu.max").write_text("max 100000\n")
    (tmp_path / "memory.max").write_text("max\n")
    assert [backend.max_workers_for(each) for each in (1e6, 1e8, 1e12)] == [16, 5, 1]
    (tmp_path / "cpu.max").write_text("350000 100000\n")
    (tmp_path / "memory.max").write_text("200000000\n")
    assert [backend.max_workers_for(each) for each in (1e6, 1e8)] == [4, 2]


@pytest.mark.slow
def test_workers_share_the_cores_out(monkeypatch):
    monkeypatch.setattr("halocline._jobs.local.available_cores", lambda: 7)
    assert [share for _, share in imap(share_of_cores, range(2), TWO)] == [3, 3]


@pytest.mark.slow
def test_pictures_and_pings_do_not_depend_on_the_number_of_threads(tmp_path, monkeypatch):
    sensors = [EYE | {"width": 320, "height": 180, "rpy_deg": [0, 25, 0]}, {"name": "fls", "type": "imaging-sonar"}]
    scenario = write_scenario(
        tmp_path / "s.yaml",
        vehicles=[{"name": "rov", "model": "bluerov2-heavy", "position": [0, 0, -2], "sensors": sensors}],
        props=[slab(position=(0, 0, -4.5)), {"name": "gate", "model": "gate", "position": [3, 0, -3]}],
        water={"type": "IB", "waves": {"hs": 0.2, "tp": 2}},
        sun={"elevation_deg": 60, "cloud": 0},
        life={"fish": {"fusilier": {"count": 40, "position": [3, 0]}}},
    )
    views = []
    for cores in (1, 5):
        monkeypatch.setattr("halocline._jobs.local.available_cores", lambda cores=cores: cores)
        views += [seen for _, seen in imap(view, [scenario], ExecutorConfig(1), on_crash=print)]
    assert [each["cores"] for each in views] == [1, 5]
    assert len(views[0]["arrays"]) == 3 and views[0]["arrays"] == views[1]["arrays"]


@pytest.mark.slow
def test_workers_may_compile_the_same_kernel_at_once(tmp_path, monkeypatch):
    monkeypatch.setenv("WARP_CACHE_PATH", str(tmp_path))
    for _ in ("cold", "warm"):
        assert [squares for _, squares in imap(square_by_a_new_kernel, [4] * 3, ExecutorConfig(3))] == [
            [0, 1, 4, 9]
        ] * 3
    assert len(list(tmp_path.rglob("*.o"))) == 1


def stage_files(scenario):
    with file_staging.staging_files() as bags:
        load_scenario(scenario)
    return bags


@pytest.mark.slow
def test_a_node_that_cannot_see_the_scenarios_folder_sees_the_same_scene(tmp_path, monkeypatch):
    scenario = team_folder(team := tmp_path / "team")
    monkeypatch.chdir(team / "cad")
    names = [str(scenario), "../courses/pre qual.yaml"]
    with file_staging.staging_files() as bags:
        here = [view(name) for name in names]
    assert {path.name for path in bags.files if path.is_relative_to(team)} == {
        *("pre qual.yaml", "sub.yaml", "frame.stl", "post.stl", "minnow.yaml", "dive.csv", "Photo.JPG"),
        *("site.usda", "wall.usdc", "tiles.png"),
    }
    setup = pickle.dumps((pickle.dumps(view), bags.bundle()))
    (team / "site/tiles.png").unlink()
    assert view(scenario)["arrays"] != here[0]["arrays"]
    monkeypatch.chdir(tmp_path)
    shutil.rmtree(team)
    for name, own in {
        "os.environ": dict(os.environ),
        "tempfile.tempdir": str(tmp_path),
        "halocline._spec.files.path_remap": {},
        "halocline._jobs.ray_worker._functions": {},
    }.items():
        monkeypatch.setattr(name, own)
    there = [pickle.loads(ray_worker.run_job("node", lambda: setup, pickle.dumps(name))) for name in names]
    assert there == [JobOutcome(each) for each in here]


def test_file_staging_tells_a_changed_file_from_a_resaved_one_and_has_a_size_limit(tmp_path, monkeypatch):
    bags = stage_files(scenario := team_folder(tmp_path / "team"))
    (sub := tmp_path / "team/sub.yaml").write_text(text := sub.read_text())
    assert bags.find_changed() is None and stage_files(scenario).digest == bags.digest
    sub.write_text(text.replace("48", "640"))
    assert bags.find_changed().samefile(sub) and stage_files(scenario).digest != bags.digest
    (tmp_path / "team/site/tiles.png").write_bytes(bytes(3_000_000))
    monkeypatch.setattr(file_staging, "MAX_BYTES", 2_000_000)
    with pytest.raises(InputError, match=r"of 3 MB in all.* 2 MB\. The largest is .*tiles\.png"):
        bags.bundle()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ((0, None), "--workers must be between 1 and"),
        ((None, None, "abacus"), 'device "abacus" is not available'),
        *(((None, address), "is not the address of a running cluster") for address in ("local", "", "head", "a:99999")),
        ((None, "http://localhost:8265"), "is not the address of a running cluster"),
        ((None, "auto", "cuda:1"), "with --ray, give cpu or cuda"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(InputError, match=words):
        make_executor(*options)


def test_without_ray_the_install_line_is_given(monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.setattr(os, "environ", dict(os.environ))
    with pytest.raises(InputError, match=r'pip install "\.\[ray\]"'):
        make_executor(None, "auto")


@pytest.mark.parametrize("behaviour", ["closed", "mute", "web"])
def test_an_address_with_no_cluster_behind_it_is_refused(behaviour, monkeypatch):
    def reply():
        with server.accept()[0] as link:
            link.recv(100)
            link.sendall(b"HTTP/1.1 400 Bad Request\r\n\r\n")

    monkeypatch.setattr(ray_cluster, "import_ray", lambda: None)
    monkeypatch.setattr(ray_cluster, "_CONNECT_TIMEOUT", 0.1 if behaviour == "mute" else 60)
    cause = {"closed": "connection refused", "mute": "timed out", "web": "something else does"}[behaviour]
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        if behaviour != "closed":
            server.listen()
        if behaviour == "web":
            threading.Thread(target=reply).start()
        with pytest.raises(InputError, match=rf"no Ray cluster answers at 127.0.0.1:\d+ \({cause}\)"):
            make_executor(None, f"127.0.0.1:{server.getsockname()[1]}")


def drive(ray, jobs, device="cpu", address=None, start=False, **options):
    """A driver that prints each result, or else the error."""
    spread = ExecutorConfig(None, address or ray.address, device)
    script = f"""{PREAMBLE}; import json
try: print(json.dumps([result for _, result in imap(act, {jobs!r}, {spread!r})]))
except HaloclineError as error: print(json.dumps(f"{{type(error).__name__}}: {{error}}"))"""
    if start:
        return ray.start(sys.executable, "-c", script, **options)
    done = ray.run(sys.executable, "-c", script, **options)
    assert error_lines(done.stderr) == []
    return json.loads(done.stdout)


@pytest.mark.slow
def test_a_real_cluster_works_on_both_nodes_and_keeps_no_worker_of_a_dead_driver(tmp_path):
    with cluster() as ray:
        jobs = [("nap", 1), ("nap", 1), ("print", "ahoy"), ("die once", str(tmp_path / "died")), ("nap", 0)]
        results = drive(ray, jobs, address="auto")
        assert [each["value"] for each in results] == [value for _, value in jobs]
        assert {Path(each["node"]) for each in results} == set(ray.nodes) and max(e["jobs"] for e in results) > 1
        assert drive(ray, [("raise", "input")]) == "InputError: a.yaml: no."
        assert "WorkerCrashError: halocline: a job failed, as its worker died 3 times" in drive(ray, [("die", None)])
        assert "the cluster has no GPU for --device cuda" in drive(ray, jobs, "cuda")
        assert "cannot be joined" in drive(ray, jobs, env={"RAY_AUTH_TOKEN": "not this cluster's"})
        for ending in (signal.SIGKILL, signal.SIGINT):
            with drive(ray, [("stay", str(tmp_path))] * 3, start=True) as driver:
                workers = wait_for(lambda: len(found := ray.workers()) == 2 and found)
                ray.kill(driver, ending)
                wait_for(lambda workers=workers: not any(map(is_alive, workers)), 120)


@pytest.mark.slow
def test_a_node_without_this_very_halocline_is_named(tmp_path):
    shutil.copytree(Path(halocline.__file__).parent, tmp_path / "halocline", ignore=shutil.ignore_patterns("web"))
    for name in ("config", "usd"):
        shutil.copytree(TESTS.parent / name, tmp_path / "halocline/_data" / name)
    with cluster(nodes=0) as ray:
        ray.add_node(env={"PYTHONPATH": f"{tmp_path}{os.pathsep}{TESTS}"})
        assert drive(ray, [("nap", 0)])[0]["value"] == 0
        for change, words in {
            "# edited": "has another build of Halocline",
            "__version__ = '0.0.9'": f"has Halocline 0.0.9, and this machine has {halocline.__version__}",
            "raise ModuleNotFoundError('no such module')": "cannot import Halocline (no such module)",
        }.items():
            with (tmp_path / "halocline/__init__.py").open("a") as file:
                file.write(f"{change}\n")
            assert f"InputError: --ray {ray.address}: the node at 127.0.0.1 {words}" in drive(ray, [("nap", 0)])


@pytest.mark.slow
def test_work_for_a_gpu_goes_only_to_a_node_that_declares_one():
    with cluster(nodes=1) as ray:
        ray.add_node(gpus=1)
        results = drive(ray, [("nap", 0)] * 3, "cuda")
    assert [(Path(each["node"]), each["gpus"], each["jobs"]) for each in results] == [
        (ray.nodes[1], "0", count) for count in (1, 2, 3)
    ]
