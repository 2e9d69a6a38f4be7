"""Edits that go to the session layer, which is never saved, and that can be taken back."""

from typing import Any

from pxr import Sdf, Usd

from halocline._stage.fixtures import put


class SessionEdits:
    """They go into that layer itself: adding a sublayer would make Kit load the whole stage again."""

    def __init__(self, stage: Any) -> None:
        self._stage, self._layer = stage, stage.GetSessionLayer()
        self._before: dict[Any, tuple[bool, Any]] = {}
        """For each attribute's path, whether the layer had it already, and with what value."""

    def editing(self) -> Any:
        return Usd.EditContext(self._stage, self._layer)

    def put(self, attribute: Any, value: Any) -> None:
        if (path := attribute.GetPath()) not in self._before:
            spec = self._layer.GetAttributeAtPath(path)
            self._before[path] = bool(spec), spec.default if spec else None
        with self.editing():
            put(attribute, value)

    def undo(self) -> None:
        before, self._before = self._before, {}
        with Sdf.ChangeBlock():
            for path, (had, value) in before.items():
                if not (spec := self._layer.GetAttributeAtPath(path)):
                    continue
                if not had:
                    spec.owner.RemoveProperty(spec)
                    self._prune(path.GetPrimPath())
                elif value is None:
                    spec.ClearDefaultValue()
                else:
                    spec.default = value

    def _prune(self, path: Any) -> None:
        """Remove the `over`s that were there only to hold an attribute."""
        for each in reversed(path.GetPrefixes()):
            spec = self._layer.GetPrimAtPath(each)
            bare = spec.specifier == Sdf.SpecifierOver and set(spec.ListInfoKeys()) <= {"specifier"}
            if not bare or spec.nameChildren or spec.properties:
                return
            del spec.realNameParent.nameChildren[spec.name]
