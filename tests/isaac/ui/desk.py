"""A user at a screen: the mouse and the keys go in as events, and what comes out is read from widgets and pixels."""

import numpy as np
import omni.ui as ui
from omni.ui import _ui, standalone, testing
from PIL import Image

SIZE = (920, 800)
ENTRY = 22
"""The height of one in a drop-down list."""
# Dear ImGui's numbers for them.
TAB, BACKSPACE, ENTER, ESCAPE, CONTROL, A = 512, 523, 525, 526, 527, 546


def descendants(widget):
    yield widget
    for child in ui.Inspector.get_children(widget):
        yield from descendants(child)


class Desk:
    def __init__(self, folder):
        self._folder, self._opened = folder, []
        self.window = None
        self.time = 0.0
        self.frame_time = 0.3
        """Longer than either window waits between looks at its controls."""
        self.update = self._refresh
        """What the application does between frames."""

    def open(self, kind, controls):
        panel = kind(controls)
        self._opened.append(panel)
        self.turn_to(kind.title)
        return panel

    def turn_to(self, title):
        self.window = ui.Workspace.get_window(title)
        self.window.position_x = self.window.position_y = 0
        standalone.set_window_size(int(self.window.width), int(self.window.height))
        self.window.focus()
        self.frames(3)

    def clear(self):
        for panel in self._opened:
            panel.destroy()
        self._opened, self.window, self.update = [], None, self._refresh
        self.frames(1)

    def _refresh(self):
        for panel in self._opened:
            panel.refresh()

    def frames(self, count=2):
        for _ in range(count):
            self.time += self.frame_time
            self.update()
            standalone._tick_one_frame()

    def __getitem__(self, identifier):
        (found,) = (each for each in descendants(self.window.frame) if each.identifier == identifier)
        return found

    def text(self, identifier):
        widget = self[identifier]
        if isinstance(widget, ui.ComboBox):
            items, index = widget.model.get_item_children(), widget.model.get_item_value_model().as_int
            return widget.model.get_item_value_model(items[index]).as_string if items else ""
        return widget.model.as_string if isinstance(widget, ui.StringField) else widget.text

    def labels(self, identifier=None):
        within = descendants(self[identifier] if identifier else self.window.frame)
        return [each for each in within if isinstance(each, ui.Label)]

    def point(self, identifier, across=0.5, down=0.5):
        widget = self[identifier]
        return (
            widget.screen_position_x + across * widget.computed_width,
            widget.screen_position_y + down * widget.computed_height,
        )

    def move(self, x, y):
        _ui._inject_mouse_move(x, y)
        self.frames(1)

    def button(self, down):
        _ui._inject_mouse_button(0, down)
        self.frames(1)

    def click_at(self, x, y):
        self.move(x, y)
        self.frames(1)
        self.button(True)
        self.button(False)
        self.frames(2)

    def click(self, identifier, across=0.5, down=0.5):
        self.click_at(*self.point(identifier, across, down))

    def scroll_to_end(self):
        self.move(30, self.window.height / 2)
        _ui._inject_mouse_scroll(0, -30)
        self.frames(3)

    def press(self, *keys):
        for down in (True, False):
            for key in keys:
                _ui._inject_key_event(key, down)
            self.frames(1)

    def type(self, text):
        _ui._inject_text_input(text)
        self.frames(2)

    def fill(self, identifier, text, then=ENTER):
        self.click(identifier)
        self.press(CONTROL, A)
        self.press(BACKSPACE)
        self.type(text)
        if then is not None:
            self.press(then)
            self.frames(1)

    def choose(self, identifier, place):
        """Open a drop-down list, and click the entry at this place in it."""
        self.click(identifier)
        x, y = self.point(identifier, down=1.0)
        self.click_at(x, y + ENTRY * (place + 0.6))

    def pixels(self):
        path = self._folder / "screen.png"
        assert testing.capture_screenshot(str(path))
        with Image.open(path) as image:
            return np.array(image.convert("RGB"))

    def colors(self, *points):
        pixels = self.pixels()
        return [tuple(pixels[round(y), round(x)].tolist()) for x, y in points]
