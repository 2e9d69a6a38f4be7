"""The style sheet of both windows. Every widget is styled here, so that none depends on the application's theme."""

from typing import Any

import omni.ui as ui


def _color(rgb: int, alpha: int = 0xFF) -> int:
    """Pack a colour for omni.ui, which keeps red in the lowest byte."""
    return int.from_bytes(rgb.to_bytes(3, "big") + bytes([alpha]), "little")


BACKDROP, CARD, WELL = _color(0x1B1F24), _color(0x262C33), _color(0x0E1014)
RAISED, HOVERED, CLEAR = _color(0x3A434D), _color(0x4A5561), _color(0, 0)
TEXT, MUTED, FAINT = _color(0xE4E9EE), _color(0x9BA7B3), _color(0x66717C)
ACCENT, DEEP, BRIGHT = _color(0x4CC2D9), _color(0x1B7488), _color(0x2390A8)
GOOD, CAUTION, ALARM = _color(0x5FCB82), _color(0xF2B441), _color(0xFF7A6E)

ROW = 22
GAP = 6


def style_sheet() -> dict[str, Any]:
    """The style sheet. A widget's `name` selects a style, and changing it is how a widget shows a state."""
    well = {"background_color": WELL, "color": TEXT, "border_radius": 3, "font_size": 14}
    tones = {"muted": MUTED, "good": GOOD, "warning": CAUTION, "error": ALARM, "info": TEXT}
    return {
        "Window": {"background_color": BACKDROP},
        "ScrollingFrame": {"background_color": CLEAR, "secondary_color": RAISED, "scrollbar_size": 8},
        "Tooltip": {"background_color": WELL, "color": TEXT, "border_width": 1, "border_color": RAISED},
        "Label": {"color": TEXT, "font_size": 14},
        **{f"Label::{name}": {"color": color} for name, color in tones.items()},
        "Label::heading": {"color": ACCENT},
        "Label::figure": {"font_size": 22},
        "Label::lit": {"color": WELL},
        "Rectangle::card": {"background_color": CARD, "border_radius": 4},
        "Rectangle::well": {"background_color": WELL, "border_radius": 4},
        "Rectangle::track": {"background_color": WELL, "border_radius": 2},
        "Rectangle::key": {"background_color": RAISED, "border_radius": 3},
        "Rectangle::unlit": {"background_color": BACKDROP, "border_radius": 14},
        "Rectangle::warning": {"background_color": CAUTION, "border_radius": 14},
        "Rectangle::error": {"background_color": ALARM, "border_radius": 14},
        "Circle": {"background_color": FAINT},
        **{f"Circle::{name}": {"background_color": tones[name]} for name in ("good", "warning", "error")},
        "VStack::padded": {"margin": 8},
        "HStack::padded": {"margin": 8},
        "CollapsableFrame": {
            "background_color": CARD,
            "secondary_color": CARD,
            "color": ACCENT,
            "border_radius": 4,
            "border_width": 0,
            "padding": 6,
            "font_size": 14,
        },
        "CollapsableFrame:hovered": {"secondary_color": CARD},
        "CollapsableFrame:pressed": {"secondary_color": CARD},
        "Button": {"background_color": RAISED, "border_radius": 3, "margin": 0, "padding": 3},
        "Button:hovered": {"background_color": HOVERED},
        "Button:pressed": {"background_color": DEEP},
        "Button::primary": {"background_color": DEEP},
        "Button::primary:hovered": {"background_color": BRIGHT},
        "Button::lit": {"background_color": CAUTION},
        "Button::lit:hovered": {"background_color": CAUTION},
        "Button:disabled": {"background_color": BACKDROP},
        "Button::primary:disabled": {"background_color": BACKDROP},
        "Button.Label": {"color": TEXT, "font_size": 14},
        "Button.Label::lit": {"color": WELL},
        "Button.Label:disabled": {"color": FAINT},
        "Field": well,
        "Field:disabled": {"color": FAINT},
        "ComboBox": {**well, "secondary_color": WELL, "selected_color": DEEP, "secondary_selected_color": TEXT},
        "ComboBox:disabled": {"color": FAINT},
        "CheckBox": {"background_color": MUTED, "color": WELL, "border_radius": 2, "font_size": 12},
        "Slider": {
            "draw_mode": ui.SliderDrawMode.HANDLE,
            "background_color": CLEAR,
            "color": CLEAR,
            "secondary_color": BRIGHT,
            "secondary_selected_color": ACCENT,
            "border_radius": 3,
            "font_size": 14,
        },
        "Slider:disabled": {"secondary_color": CLEAR},
    }
