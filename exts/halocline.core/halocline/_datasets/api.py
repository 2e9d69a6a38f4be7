"""`halocline.make_dataset`, the Python form of `halocline dataset`."""

import json
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from halocline._datasets import generate
from halocline._errors import InputError
from halocline._jobs.backend import MAX_WORKERS, ExecutorConfig
from halocline._spec.overrides import Overrides, parse_overrides
from halocline._spec.schema import ConfigPath, Within, describe, parse

_LOG = logging.getLogger("halocline")
_PLACE = ConfigPath("make_dataset")


class DatasetSummary(dict[str, Any]):
    """A dict of what `halocline dataset --json` prints. As text, it is what the command prints without `--json`."""

    def __str__(self) -> str:
        return "\n".join(generate.summary_lines(self))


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
    workers: int = 1,
    device: str = "cpu",
    progress: Callable[[int, int], None] | None = None,
) -> DatasetSummary:
    """Make or resume a dataset, as `halocline dataset` does with the options of these names. `overrides` is `--set`.

    `progress` is called with the frames done and the frames wanted. Notes go to the `halocline` logger as warnings.
    With more than one worker, call it under `if __name__ == "__main__":`, since each worker imports the script.
    """
    request = make_request(scenario, out, frames, seed, settings, overrides, only, force)
    count = parse(Annotated[int, Within(1, MAX_WORKERS)], workers, _PLACE / "workers")
    return run_request(request, ExecutorConfig(count, None, str(device).lower()), progress)


def make_request(
    scenario: str | Path,
    out: str | Path,
    frames: int | None,
    seed: int,
    settings: str | Path | None,
    overrides: Overrides | None,
    only: Sequence[int],
    force: bool,
) -> generate.DatasetRequest:
    """The command's request for these arguments, after checking the types that its parser would."""
    parsed = parse_overrides(overrides := () if overrides is None else overrides)
    if isinstance(overrides, Mapping):
        overrides = [f"{key}={_as_text(each.value)}" for key, each in zip(overrides, parsed, strict=True)]
    return generate.DatasetRequest(
        _as_path(scenario, "scenario"),
        Path(_as_path(out, "out")),
        None if frames is None else parse(Annotated[int, Within(1, generate.MAX_FRAMES)], frames, _PLACE / "frames"),
        parse(tuple[int, ...], list(only) if isinstance(only, range) else only, _PLACE / "only"),
        parse(Annotated[int, Within(0, 2**63 - 1)], seed, _PLACE / "seed"),
        None if settings is None else _as_path(settings, "settings"),
        tuple(overrides),
        parse(bool, force, _PLACE / "force"),
    )


def run_request(
    request: generate.DatasetRequest,
    executor: ExecutorConfig,
    progress: Callable[[int, int], None] | None,
    renderer: tuple[str, generate.ExternalRenderer] | None = None,
) -> DatasetSummary:
    if progress is not None and not callable(progress):
        raise InputError(f"make_dataset: progress must be a function of two numbers, not {describe(progress)}.")
    report = progress or (lambda done, wanted: None)
    return DatasetSummary(generate.make_dataset(request, executor, _LOG.warning, report, renderer))


def _as_path(value: Any, name: str) -> str:
    if not isinstance(value, str | os.PathLike) or not value:
        raise InputError(f"make_dataset: {name} must be a name or a path, not {describe(value)}.")
    return os.fsdecode(value)


def _as_text(value: Any) -> str:
    """A value as `--set` takes it."""
    return json.dumps(value, ensure_ascii=False, default=str)
