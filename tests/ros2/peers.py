"""The simulator or its pilot in a process of its own, as a user starts it."""

import json
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

PATIENCE = 180
"""Long enough for kernels to compile on a busy machine [s]."""


def until(condition, idle=lambda: time.sleep(0.02), what="it"):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        idle()
    return found


@contextmanager
def process(*arguments, **options):
    """rclpy can outlive SIGTERM, so it is killed."""
    with subprocess.Popen([sys.executable, *map(str, arguments)], **options) as child:
        try:
            yield child
        finally:
            child.kill()


class Simulator:
    def __init__(self, child, folder):
        self.child, self.folder = child, folder

    @property
    def told(self):
        return (self.folder / "told.txt").read_text()

    def says(self, words):
        until(lambda: words in self.told or self.child.poll() is not None, what=words)
        assert words in self.told, self.told
        return next(line for line in self.told.splitlines() if words in line)

    def stop(self):
        """With Ctrl-C. Returns the summary."""
        self.child.send_signal(signal.SIGINT)
        return self.result()

    def result(self):
        summary = json.loads(self.child.communicate(timeout=PATIENCE)[0])
        assert self.child.returncode == (not summary["success"]) and "Traceback" not in self.told, self.told
        return summary


@contextmanager
def simulator(folder, scenario, *flags, env=None, command="run"):
    folder.mkdir(exist_ok=True)
    (folder / "s.yaml").write_text(json.dumps({"version": 1, "world": "open-water"} | scenario))
    arguments = ["-m", "halocline", command, folder / "s.yaml", "--out", folder / "run", "--json", *flags]
    with (
        (folder / "told.txt").open("w") as log,
        process(*arguments, stdout=subprocess.PIPE, stderr=log, env=env) as child,
    ):
        yield Simulator(child, folder)
