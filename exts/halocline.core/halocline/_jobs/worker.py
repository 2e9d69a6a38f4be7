"""A local worker process. It reads the work and then each job from standard input, and writes replies to its output."""

import os
import pickle
import sys
import threading
from collections.abc import Iterator
from functools import cache, partial
from queue import SimpleQueue
from typing import IO, Any

from halocline._jobs.backend import answer


def send(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(len(message).to_bytes(8))
    pipe.write(message)
    pipe.flush()


def receive(pipe: IO[bytes]) -> Iterator[bytes]:
    """Yield length-prefixed messages, until the other end closes."""
    while len(head := pipe.read(8)) == 8 and len(message := pipe.read(size := int.from_bytes(head))) == size:
        yield message


def serve() -> None:
    orders, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # Whatever the work prints must reach neither the replies nor the command's own output.
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    inbox: SimpleQueue[bytes] = SimpleQueue()

    def listen() -> None:
        for message in receive(orders):
            inbox.put(message)
        # The pipe closes however the driver ends, even by kill -9.
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    packed = inbox.get()
    work = cache(lambda: pickle.loads(packed))

    def do(job: bytes) -> Any:
        return work()(pickle.loads(job))

    try:
        while True:
            reply = answer(partial(do, inbox.get()))
            sys.stdout.flush()
            send(answers, reply)
    except SystemExit as leaving:
        os._exit(leaving.code if isinstance(leaving.code, int) else 1)
    except BrokenPipeError:
        os._exit(0)
