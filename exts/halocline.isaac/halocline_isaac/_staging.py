"""Export of scenarios as USD stages that Kit can open."""

import filecmp
import itertools
import os
from collections.abc import Sequence
from pathlib import Path

from halocline._errors import InputError
from halocline._outputs import OutputLock
from halocline._resources import built_in
from halocline._sim.export import complete
from halocline._sim.scenario_loader import prepare
from halocline._spec.files import read_document
from halocline._usd.stage import save_stage


def describe_scenarios() -> dict[str, str]:
    return {name: str(read_document(path)[0].get("description", "")) for name, path in built_in("scenarios").items()}


def write_stage(source: str, seed: int | None, settings: Sequence[str], folder: Path) -> Path:
    """Save a stage, or reuse an identical file. None is overwritten, since its owner may have saved edits to it."""
    prepared = prepare(source, seed, settings)
    complete(prepared)
    try:
        busy = f"{folder}: another Isaac Sim is saving this scenario there now. Try again."
        with OutputLock(folder, Path(source).stem, busy) as lock:
            save_stage(prepared.stage, made := lock.staged("stage.usdc"), folder / f"{Path(source).stem}.usdc")
            for number in itertools.count(1):
                path = folder / f"{Path(source).stem}-{number}.usdc"
                if not os.path.lexists(path):
                    made.rename(path)
                elif not filecmp.cmp(made, path, shallow=False):
                    continue
                break
    except OSError as error:
        cure = "Choose another with --/exts/halocline.isaac/stage_folder=DIR."
        raise InputError(f"{folder}: cannot be written to: {error.strerror}. {cure}") from None
    return path
