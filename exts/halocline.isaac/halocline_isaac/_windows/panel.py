"""Base class of the two windows: their life cycle, and the status line for the latest notice."""

import math
from collections.abc import Callable
from time import monotonic
from typing import Any

import omni.ui as ui

from halocline_isaac._controls import Controls
from halocline_isaac._windows.style import GAP, style_sheet
from halocline_isaac._windows.widgets import card, truncate, update


class Panel:
    """A window whose widgets are built once. `refresh` then changes only those whose data has changed."""

    title: str
    rect: tuple[int, int, int, int]
    """Left, top, width and height, until the user moves or docks it."""
    period: float
    """Polling period of the controls [s]."""

    def __init__(self, controls: Controls, visible: bool = True) -> None:
        self.controls = controls
        self.subscriptions: list[Any] = []
        """A model's callbacks last as long as these, so that `destroy` can end them."""
        self._due = -math.inf
        left, top, width, height = self.rect
        self._window = ui.Window(
            self.title,
            width=width,
            height=height,
            position_x=left,
            position_y=top,
            visible=visible,
            flags=ui.WINDOW_FLAGS_SHOW_HORIZONTAL_SCROLLBAR,
        )
        self._window.frame.set_style(style_sheet())
        with self._window.frame, ui.VStack(spacing=GAP):
            self._build()
            with card(height=0):
                self._notice = ui.Label("", word_wrap=True, identifier="notice")

    def _build(self) -> None:
        raise NotImplementedError

    def _update(self) -> None:
        raise NotImplementedError

    @property
    def is_visible(self) -> bool:
        window = self._window
        return window is not None and window.visible and (not window.docked or window.selected_in_dock)

    def refresh(self) -> None:
        if not self.is_visible or (now := monotonic()) < self._due:
            return
        self._due = now + self.period
        self._update()
        notice = self.controls.notice
        text, level = (truncate(notice.text), notice.level) if notice else ("Ready.", "muted")
        update(self._notice, text=text, name=level)

    def invalidate(self) -> None:
        """Make the next `refresh` poll the controls, however soon it comes."""
        self._due = -math.inf

    def action(self, act: Callable[..., None], *first: Any) -> Callable[..., None]:
        """Wrap a callback so that its outcome shows at the next `refresh`."""

        def call(*rest: Any) -> None:
            self.invalidate()
            act(*first, *rest)

        return call

    def show(self) -> None:
        if self._window is not None:
            self._window.visible = True
            self._window.focus()
            self.invalidate()

    def destroy(self) -> None:
        self.subscriptions.clear()
        if self._window is not None:
            self._window.visible = False
            self._window.destroy()
            self._window = None
