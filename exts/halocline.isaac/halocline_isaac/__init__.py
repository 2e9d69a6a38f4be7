"""Halocline in Isaac Sim. Kit starts `Extension`, and scripts use `workbench()` or `make_dataset`."""

import sys

__all__ = ["Extension", "make_dataset", "workbench"]

# Kit looks for its extension among a module's own names, so the import cannot wait until the name is asked for.
if "omni.ext" in sys.modules:
    from halocline_isaac._datasets import make_dataset
    from halocline_isaac._extension import Extension, workbench
