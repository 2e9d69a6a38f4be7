"""Work for the pool's tests. Workers import this, so it imports little."""

import os
import signal
import tempfile
import time
from pathlib import Path

from halocline import DivergenceError, InputError

seen = []


class Awkward(Exception):
    def __init__(self, first, second):
        super().__init__(first + second)


def act(job):
    """A job is a word and what it applies to."""
    word, value = job
    seen.append(job)
    if word == "nap":
        time.sleep(value)
    elif word == "print":
        print(value)
    elif word == "die" or (word == "die once" and not Path(value).exists()):
        if value:
            Path(value).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    elif word == "stay":
        Path(value, str(os.getpid())).touch()
        time.sleep(600)
    elif word == "raise":
        errors = {"input": InputError("a.yaml: no."), "diverge": DivergenceError("rov", 2.0), "bug": KeyError("k")}
        raise errors.get(value) or Awkward("a", "b")
    return {"value": value, "pid": os.getpid(), "jobs": len(seen), "node": tempfile.gettempdir()}
