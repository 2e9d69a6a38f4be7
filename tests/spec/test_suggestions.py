"""A name that is not known is answered with the likeliest one and the choices."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from halocline import InputError
from halocline._errors import suggest
from support.common import alone, block, slab, world


@pytest.mark.parametrize(
    ("word", "meant"),
    [
        ("magnetometer", "compass"),
        ("Magnetomter", "compass"),
        ("barometer", "pressure"),
        ("accelerometer", "imu"),
        ("GNSS", "gps"),
        ("echo_sounder", "altimeter"),
        ("sidescan", "side-scan"),
        ("altimter", "altimeter"),
    ],
)
def test_a_sensors_synonym_suggests_its_type_and_lists_the_choices(word, meant):
    with pytest.raises(InputError, match=f'Did you mean "{meant}"\\? Choose from imu, compass, .*, camera, zed2i'):
        alone(block(), sensors=[{"name": "it", "type": word}])


@pytest.mark.parametrize(
    ("keys", "meant"),
    [
        ({"props": [slab(material="steel")]}, "metal"),
        ({"props": [slab(model="cube")]}, "box"),
        ({"props": [slab(rotation=[0, 0, 0])]}, "rpy_deg"),
        ({"vehicles": [{"name": "v", "model": "drone"}]}, "quadcopter"),
        ({"world": "ocean"}, "open-water"),
    ],
)
def test_other_choices_have_synonyms_too(keys, meant):
    with pytest.raises(InputError, match=f'Did you mean "{meant}"\\? Choose from '):
        world(**keys)


def test_a_long_list_is_cut_to_the_likeliest():
    cure = suggest("crate_150", [f"crate{number}" for number in range(2000)])
    shown = cure.partition("Choose from ")[2].partition(" and ")[0].split(", ")
    assert "crate150" in shown and cure.endswith(f" and {2000 - len(shown):,} more.")


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.text(max_size=20), st.lists(st.text(max_size=40), max_size=60))
def test_a_suggestion_is_one_short_line(word, known):
    cure = suggest(word, known)
    assert len(cure.splitlines()) == 1 and len(cure) < 400
