"""Reusable omni.ui widgets."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import omni.ui as ui

from halocline_isaac._controls import PanelImage
from halocline_isaac._windows.style import GAP, ROW

_CAPTION_WIDTH = 104
_MAX_MESSAGE_LENGTH = 400
_MAX_IMAGE_WIDTH = 1280
"""A wider image is downsampled before it is displayed [px]."""


def update(widget: Any, **properties: Any) -> None:
    """Set only the properties that differ, since any assignment can trigger a new layout."""
    for key, value in properties.items():
        if getattr(widget, key) != value:
            setattr(widget, key, value)


def truncate(text: str) -> str:
    """Truncate a message, so that it cannot push the controls out of the window. Kit's console has all of it."""
    return text if len(text) <= _MAX_MESSAGE_LENGTH else f"{text[:_MAX_MESSAGE_LENGTH]}..."


def capitalize(text: str) -> str:
    return text[:1].upper() + text[1:]


@contextmanager
def card(heading: str = "", **size: Any) -> Iterator[None]:
    with ui.ZStack(**size):
        ui.Rectangle(name="card")
        with ui.VStack(name="padded", spacing=2):
            if heading:
                ui.Label(heading, name="heading", height=20)
            yield


@contextmanager
def section(title: str) -> Iterator[Any]:
    with ui.CollapsableFrame(title, height=0, identifier=title), ui.VStack(spacing=4, height=0) as stack:
        yield stack


@contextmanager
def row(caption: str, tooltip: str = "") -> Iterator[None]:
    with ui.HStack(height=ROW, spacing=GAP):
        ui.Label(caption, name="muted", width=_CAPTION_WIDTH, tooltip=tooltip)
        yield


def dot(**options: Any) -> Any:
    return ui.Circle(
        radius=4, width=10, size_policy=ui.CircleSizePolicy.FIXED, alignment=ui.Alignment.CENTER, **options
    )


class DropDown:
    """A drop-down list whose callback fires for the user's choices, and not for changes made by `show`."""

    def __init__(
        self, identifier: str, on_select: Callable[[str], None], subscriptions: list[Any], **size: Any
    ) -> None:
        self._on_select, self._options, self._updating = on_select, dict[str, str](), False
        self._box = ui.ComboBox(0, identifier=identifier, **size)
        self._index = self._box.model.get_item_value_model()
        subscriptions.append(self._index.subscribe_value_changed_fn(self._changed))

    @property
    def value(self) -> str | None:
        return dict(enumerate(self._options)).get(self._index.as_int)

    def _changed(self, _: Any) -> None:
        if not self._updating and self.value is not None:
            self._on_select(self.value)

    def show(self, options: Mapping[str, str], value: str | None) -> None:
        """Set the options, which map each value to its caption, and the selection."""
        self._updating, model = True, self._box.model
        if options != self._options:
            self._options = dict(options)
            for item in model.get_item_children():
                model.remove_item(item)
            for caption in options.values():
                model.append_child_item(None, ui.SimpleStringModel(caption))
        if value is not None and value in options and value != self.value:
            self._index.set_value(list(options).index(value))
        update(self._box, enabled=value is not None)
        self._updating = False


class ImageView:
    """A camera or sonar image, under its title."""

    def __init__(self, identifier: str, untitled: str, **size: Any) -> None:
        self._untitled = untitled
        self._rgb: Any = None
        self._rgba = np.empty((0, 0, 4), dtype=np.uint8)
        self._provider = ui.ByteImageProvider()
        with card(**size):
            self._title = ui.Label(
                untitled, name="heading", height=20, elided_text=True, identifier=f"{identifier}.title"
            )
            with ui.ZStack():
                ui.Rectangle(name="well")
                ui.Spacer(height=90)
                self._absent = ui.Label(
                    "", name="muted", alignment=ui.Alignment.CENTER, identifier=f"{identifier}.absent"
                )
                self._image = ui.ImageWithProvider(
                    self._provider,
                    fill_policy=ui.IwpFillPolicy.IWP_PRESERVE_ASPECT_FIT,
                    visible=False,
                    identifier=identifier,
                )

    def show(self, image: PanelImage | None, absent: str) -> None:
        update(self._title, text=capitalize(image.title) if image else self._untitled)
        update(self._absent, text="" if image else absent)
        update(self._image, visible=image is not None)
        rgb = image.rgb if image else None
        if rgb is not None and rgb is not self._rgb:
            stride = math.ceil(rgb.shape[1] / _MAX_IMAGE_WIDTH)
            downsampled = rgb[::stride, ::stride]
            height, width = downsampled.shape[:2]
            if self._rgba.shape[:2] != (height, width):
                self._rgba = np.full((height, width, 4), 255, dtype=np.uint8)
            for channel in range(3):  # NumPy is slow to copy runs of three bytes.
                self._rgba[..., channel] = downsampled[..., channel]
            self._provider.set_data_array(self._rgba, [width, height])
        self._rgb = rgb
