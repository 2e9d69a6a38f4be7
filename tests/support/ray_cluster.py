"""A real Ray cluster of two nodes, in a network that has only loopback, since Ray listens on every interface.

    with cluster(hidden=[course]) as ray:
        done = ray.halocline("sweep", course / "course.yaml", "--seeds", "0-3", "--ray", ray.address)

One process holds the network and a space of process numbers, and all of Ray is inside them. When it ends, the kernel
ends the rest, and no other cluster is seen or touched.
"""

import importlib.util
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

TESTS = Path(__file__).parents[1]
_ALONE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
# It ends with its input, so even a test that is killed leaves nothing.
_HOLD = "ip link set lo up && echo ready && read _"
_HIDE = 'while [ "$1" != -- ]; do mount -t tmpfs none "$1" || exit; shift; done; shift; exec "$@"'


class Cluster:
    address = "127.0.0.1:6379"

    def __init__(self, holder, folder):
        self._holder, self.folder, self.nodes = holder, folder, []
        self.environment = os.environ | {
            "PYTHONPATH": os.pathsep.join([str(TESTS), *filter(None, [os.environ.get("PYTHONPATH")])]),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_TMPDIR": str(folder),
            "RAY_memory_monitor_refresh_ms": "0",
        }
        self.environment.pop("RAY_ADDRESS", None)

    def start(self, *command, cwd=None, env=None, **options):
        """A process in the cluster's network. The Popen is its parent; `kill` is the way to kill it."""
        spaces = f"/proc/{self._holder.pid}/ns"
        enter = [f"--user={spaces}/user", f"--net={spaces}/net", f"--pid={spaces}/pid_for_children"]
        enter += [f"--mount={spaces}/mnt", "--preserve-credentials", "env", "-C", str(cwd or Path.cwd())]
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "stdin": subprocess.DEVNULL} | options
        return subprocess.Popen(
            ["nsenter", *enter, *map(str, command)], env=self.environment | (env or {}), text=True, **options
        )

    def run(self, *command, timeout=900, **options):
        process = self.start(*command, **options)
        out, err = process.communicate(timeout=timeout)
        return subprocess.CompletedProcess(command, process.returncode, out, err)

    def halocline(self, *arguments, **options):
        return self.run(sys.executable, "-m", "halocline", *arguments, **options)

    def add_node(self, hidden=(), env=None, gpus=0):
        """The first is the head. Each has a temporary folder of its own, and finds the `hidden` folders empty."""
        (own := self.folder / f"node{len(self.nodes)}").mkdir()
        first = 20000 + 1000 * len(self.nodes)
        role = ["--head", "--port=6379", "--include-dashboard=false", "--disable-usage-stats"]
        ray = [sys.executable, "-m", "ray.scripts.scripts", "start"]
        ray += [f"--address={self.address}"] if self.nodes else role
        ray += ["--node-ip-address=127.0.0.1", "--num-cpus=1", f"--num-gpus={gpus}", "--object-store-memory=100000000"]
        ray += [f"--min-worker-port={first}", f"--max-worker-port={first + 999}"]
        with (log := self.folder / f"{own.name}.log").open("w") as file:
            status = self.start(
                *["unshare", "--mount", "sh", "-c", _HIDE, "-", *hidden, "--", *ray],
                cwd=own,
                env={"TMPDIR": str(own)} | (env or {}),
                stdout=file,
                stderr=file,
            ).wait(300)
        assert status == 0, log.read_text()
        self.nodes.append(own)

    def processes(self, title=""):
        """Those in the cluster's network whose command line holds `title`, by this machine's numbers."""
        ours, found = Path(f"/proc/{self._holder.pid}/ns/net").readlink(), []
        for entry in Path("/proc").glob("[0-9]*"):
            try:
                line = (entry / "cmdline").read_bytes()
                if line and title.encode() in line and (entry / "ns/net").readlink() == ours:
                    found.append(int(entry.name))
            except OSError:
                continue
        return found

    def workers(self):
        """Each process that is at a job of ours, with the number of its node."""
        found = {}
        for pid in self.processes("ray::halocline_job"):
            try:
                parent = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1]
                found[pid] = self.nodes.index(Path(f"/proc/{parent}/cwd").readlink())
            except (OSError, ValueError):
                continue
        return found

    def kill(self, process, signal=9):
        """Signal the command that `start` began."""
        os.kill(int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text()), signal)


@contextmanager
def cluster(hidden=(), nodes=2):
    """With no nodes it is only the network, to which `add_node` adds them."""
    if importlib.util.find_spec("ray") is None:
        pytest.skip("ray is not installed")
    if not all(map(shutil.which, ("unshare", "nsenter", "ip"))) or subprocess.run([*_ALONE, "true"]).returncode:
        pytest.skip("Ray listens on every interface, and no network namespace can be made for it")
    # The path of a Unix socket must be short, which pytest's folders are not.
    with (
        tempfile.TemporaryDirectory(prefix="ray", dir="/tmp", ignore_cleanup_errors=True) as folder,
        subprocess.Popen([*_ALONE, "sh", "-c", _HOLD], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder,
    ):
        assert holder.stdout.readline() == b"ready\n"
        made = Cluster(holder, Path(folder))
        for _ in range(nodes):
            made.add_node(hidden)
        yield made


def error_lines(stderr):
    """Its lines, but for Ray's own warnings that this network leads nowhere, and of a wrong token."""
    own = ("Failed to determine local IP", "InvalidAuthToken")
    return [line for line in stderr.splitlines() if not any(each in line for each in own)]


def wait_for(condition, seconds=300):
    """Its first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
