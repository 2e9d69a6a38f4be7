"""Datasets whose images are rendered by RTX through Replicator."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from halocline_isaac import _kit as kit


def _open(path: Path) -> Any:
    kit.open_stage(path)
    return kit.stage()


def make_dataset(
    scenario: str | Path,
    out: str | Path,
    frames: int | None = None,
    *,
    seed: int = 0,
    settings: str | Path | None = None,
    overrides: Mapping[str, Any] | Sequence[str] | None = None,
    only: Sequence[int] = (),
    force: bool = False,
    subframes: int = 16,
    device: str | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> dict[str, Any]:
    """`halocline.make_dataset`, with the solids drawn by RTX, `subframes` times for each frame.

    It opens each scene in place of the open stage. `device` is for the water and the sonar: by default, the first GPU.
    """
    # These need packages that the extension must be able to start without.
    import warp as wp

    from halocline._datasets.api import make_request, run_request
    from halocline._datasets.replicator import ReplicatorBackend, ReplicatorRenderer
    from halocline._device import start_warp
    from halocline._errors import InputError
    from halocline._jobs.backend import ExecutorConfig
    from halocline._spec.schema import ConfigPath, Within, parse
    from halocline_isaac._extension import is_running

    request = make_request(scenario, out, frames, seed, settings, overrides, only, force)
    subframes = parse(Annotated[int, Within(1, 1024)], subframes, ConfigPath("make_dataset") / "subframes")
    if is_running():
        raise InputError(
            "make_dataset: disable halocline.isaac first. It would add its own water and sun to each scene."
        )
    start_warp()
    executor = ExecutorConfig(1, None, str(device or ("cuda:0" if wp.is_cuda_available() else "cpu")).lower())
    backend = ReplicatorBackend(_open, kit.RenderProduct, partial(kit.render_still, subframes))
    with closing(ReplicatorRenderer(backend)) as renderer:
        return run_request(request, executor, progress, ("rtx", renderer))
