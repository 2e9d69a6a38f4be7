"""Dataset images, rendered by RTX through Replicator."""

from functools import partial
from pathlib import Path
from typing import Any

from halocline._datasets.replicator import ReplicatorBackend, ReplicatorRenderer
from halocline_isaac import _kit as kit


def _open(path: Path) -> Any:
    kit.open_stage(path)
    return kit.stage()


def rtx_renderer(subframes: int) -> ReplicatorRenderer:
    return ReplicatorRenderer(ReplicatorBackend(_open, kit.RenderProduct, partial(kit.render_still, subframes)))
