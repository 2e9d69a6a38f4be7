"""Halocline in Isaac Sim. Kit starts `Extension`, and scripts work through `workbench()`."""

import sys

__all__ = ["Extension", "workbench"]

# Kit looks for its extension among a module's own names, so the import cannot wait until the name is asked for.
if "omni.ext" in sys.modules:
    from halocline_isaac._extension import Extension, workbench
