"""What the standalone scripts share. Kit brings USD, Warp and the extension, so none is imported before it starts."""

import argparse
import math
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

EXTENSIONS = Path(__file__).resolve().parents[2] / "exts"
_REPORT_EVERY = 5.0


class Stopped(Exception):
    """The script cannot go on, for a reason that fits on a line."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.status = status


def seconds(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError("must be a positive number of seconds")
    return float(text)


def scenario_parser(description: str | None, scenario: str, duration: float = math.inf) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("scenario", nargs="?", default=scenario, help=f"a name or a file; {scenario} by default")
    parser.add_argument("--seed", type=int, metavar="N")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change a scenario's key")
    parser.add_argument("--duration", type=seconds, default=duration, metavar="S", help="in simulated seconds")
    return parser


class App:
    """Isaac Sim, headless."""

    def __init__(self) -> None:
        try:
            from isaacsim import SimulationApp
        except ImportError:
            raise Stopped("This needs Isaac Sim's Python. Run it through scripts/isaac.py.", 2) from None
        del sys.argv[1:]  # SimulationApp would hand them on to Kit.
        self.kit = SimulationApp(
            {"headless": True, "disable_viewport_updates": True, "extra_args": ["--ext-folder", str(EXTENSIONS)]}
        )
        self.interrupted, self.enabled = False, set[str]()
        # SimulationApp's own handler exits at once, with nothing written.
        signal.signal(signal.SIGINT, self._interrupt)

    def _interrupt(self, *_: object) -> None:
        self.interrupted = True
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    def enable(self, extension: str = "halocline.isaac", on: bool = True) -> None:
        import omni.kit.app

        if not omni.kit.app.get_app().get_extension_manager().set_extension_enabled_immediate(extension, on):
            raise Stopped(f"Isaac Sim could not {'enable' if on else 'disable'} {extension}. Its log says why.")
        self.enabled = self.enabled | {extension} if on else self.enabled - {extension}

    @property
    def bench(self) -> Any:
        import halocline_isaac

        return halocline_isaac.workbench()

    @property
    def timeline(self) -> Any:
        import omni.timeline

        return omni.timeline.get_timeline_interface()

    @property
    def usd(self) -> Any:
        import omni.usd

        return omni.usd.get_context()

    def check(self, status: int = 1) -> None:
        if (notice := self.bench.notice) is not None and notice.level == "error":
            self.bench.notice = None
            raise Stopped(notice.text, status)

    def load(self, source: str, seed: int | None = None, settings: list[str] | None = None) -> None:
        self.bench.load(source, seed, settings or [])
        self.check(2)

    def play(self) -> Any:
        """Returns the simulation."""
        self.timeline.play()
        self.timeline.commit()
        self.check(2)
        if self.bench.simulation is None:
            raise Stopped("Play did not start a simulation. The stage needs a vehicle.", 2)
        return self.bench.simulation

    def stop(self) -> None:
        self.timeline.stop()
        self.timeline.commit()

    def run(self, duration: float, until: Callable[[], object] = lambda: False) -> None:
        """Until the simulation's clock reaches `duration`, `until` is true, or Ctrl-C."""
        while self.kit.is_running() and not self.interrupted:
            # For a frame there is none, when a bridge has asked to start over.
            if self.bench.simulation is not None and (self.bench.simulation.time >= duration or until()):
                return
            self.kit.update()
            self.check()

    def picture(self, sensor: str, at: float) -> Any:
        """A camera's picture at that time. It is drawn for the last second, which lets RTX's denoiser settle."""
        self.run(at - 1.0)
        self.run(at + 10.0, until=lambda: self.bench.picture(sensor) is not None and self.bench.simulation.time >= at)
        if (picture := self.bench.picture(sensor)) is None:
            raise Stopped(f"RTX gave no frame for {sensor}.")
        return picture

    def serve(self, duration: float, bridges: dict[str, dict[str, Any]]) -> int:
        """Run no faster than the wall clock for as long as any bridge works. Returns 1 if one of them failed."""
        for name, options in bridges.items():
            self.bench.switch_bridge(name, True, **{key: value for key, value in options.items() if value is not None})
        self.play()
        told, last = -math.inf, (time.monotonic(), 0.0)

        def tell() -> None:
            for name in bridges:
                print(f"{name}: {self.bench.bridge(name).text}", file=sys.stderr, flush=True)

        def each_frame() -> bool:
            nonlocal told, last
            now = self.bench.simulation.time
            time.sleep(max(0.0, (now - last[1]) - (time.monotonic() - last[0])))
            last = time.monotonic(), now
            if last[0] - told > _REPORT_EVERY:
                told = last[0]
                tell()
            return all(self.bench.bridge(name).failed for name in bridges)

        self.run(duration, each_frame)
        tell()
        return int(any(self.bench.bridge(name).failed for name in bridges))


def main(work: Callable[[App, Any], int], parser: argparse.ArgumentParser) -> NoReturn:
    options, app, status = parser.parse_args(), None, 1
    try:
        app = App()
        try:
            status = work(app, options)
        finally:
            # Kit's fast shutdown would skip the extension's, which closes its sockets and files.
            if "halocline.isaac" in app.enabled:
                app.enable(on=False)
    except Stopped as error:
        print(error, file=sys.stderr)
        status = error.status
    except Exception:
        traceback.print_exc()
        status = 1
    sys.stdout.flush()
    sys.stderr.flush()
    # close() ends the process, and in 5.1 always with status 0.
    if status or app is None:
        os._exit(status)
    app.kit.close()
    sys.exit(0)
