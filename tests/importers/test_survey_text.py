"""Soundings as text, in the many ways that they are saved."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyproj import CRS

from halocline._errors import InputError
from halocline._tables.numbers import parse_cell
from support.survey import EAST, NORTH, UTM, Survey, in_utm, random_rows, refusal, same_points, write_rows

ROWS = in_utm(random_rows(60))
PLAIN = "x,y,elevation\n" + "".join(f"{x:.3f},{y:.3f},{z:.3f}\n" for x, y, z in ROWS)


def format_rows(form, header=""):
    return header + "".join(form(x, y, z) + "\n" for x, y, z in ROWS)


def comma(value, spec=".3f"):
    return format(value, spec).translate(str.maketrans(".,", ",."))


SAVINGS = {
    "no header": PLAIN.partition("\n")[2],
    "title": 'Reef "North", line 7; 12 March 2024\nRun 3, 4, 5 by R/V Tern\n\n' + PLAIN,
    "title and no header": "Reef survey 2024\n" + PLAIN.partition("\n")[2].replace(",", " "),
    "long padded title": "(" + " " * 90_000 + "x\n" + PLAIN.partition("\n")[2].replace(",", " "),
    "comments": "# made by hand\n# " + PLAIN.replace("\n", "\n# 1,2,3\n", 3),
    "semicolons": PLAIN.replace(",", ";"),
    "tabs": PLAIN.replace(",", "\t"),
    "bars": PLAIN.replace(",", "|"),
    "colons": PLAIN.replace(",", ":"),
    "spaces": format_rows(
        lambda x, y, z: f"{x:14.3f} {y:14.3f} {z:9.3f}", "  Easting (m)   Northing (m)   Height (m)\n"
    ),
    "comma and space": PLAIN.replace(",", ", "),
    "decimal commas": PLAIN.replace(",", ";").replace(".", ","),
    "decimal commas and spaces": PLAIN.replace(",", " ").replace(".", ","),
    "decimal commas, spaces and no header": PLAIN.partition("\n")[2].replace(",", " ").replace(".", ","),
    "one column of decimal commas": format_rows(lambda x, y, z: f"{x:.3f};{y:.3f};{comma(z)}", "x;y;z\n"),
    "one quoted column of decimal commas": format_rows(lambda x, y, z: f'{x:.3f},{y:.3f},"{comma(z)}"', "x,y,z\n"),
    "thousands": format_rows(lambda x, y, z: f'"{x:,.3f}","{y:,.3f}",{z:.3f}', "x,y,z\n"),
    "continental thousands": format_rows(lambda *row: ";".join(comma(value, ",.3f") for value in row), "x;y;z\n"),
    "spaced thousands": format_rows(lambda *row: ";".join(f"{v:,.3f}".replace(",", "\xa0") for v in row), "x;y;z\n"),
    "quotes": format_rows(lambda x, y, z: f'"{x:.3f}","{y:.3f}","{z:.3f}"', '"X","Y","ELEVATION"\n'),
    "exponents": format_rows(lambda x, y, z: f"{x:.12E} {y:.12E} {z:.6e}"),
    "true minus": PLAIN.replace("-", "\N{MINUS SIGN}"),
    "minus behind": format_rows(lambda x, y, z: f"7,{x:.3f},{y:.3f},{-z:.3f}-", "id,x,y,depth\n"),
    "extra columns": format_rows(lambda x, y, z: f'7,"a, b",{z:.3f},0.1,{y:.3f},{x:.3f}', "ID,Note,Elev_m,Z_err,N,E\n"),
    "a date first": format_rows(lambda x, y, z: f"2024-03-12 10:00:01,{x:.3f},{y:.3f},{z:.3f}"),
    "row numbers": format_rows(lambda x, y, z: f"1,{x:.3f},{y:.3f},{z:.3f}", ",x,y,z\n"),
    "north first": format_rows(lambda x, y, z: f"{y:.3f} {x:.3f} {z:.3f}"),
    "depths": format_rows(lambda x, y, z: f"{x:.3f},{y:.3f},{-z:.3f}", "Easting,Northing,WaterDepth\n"),
    "negative depths": PLAIN.replace("elevation", "depth"),
    "feet": format_rows(lambda x, y, z: f"{x:.3f},{y:.3f},{-z / 0.3048:.8f}", "x,y,depth_ft\n"),
    "a row of units": format_rows(lambda x, y, z: f"{x:.3f},{y:.3f},{-z * 100:.1f}", "x,y,depth\nm,m,cm\n"),
    "reversed": "x,y,z\n" + "\n".join(PLAIN.splitlines()[:0:-1]),
    "trailing separators": PLAIN.replace("\n", ",,\n") + ",,,,\n",
    "empty lines": PLAIN.replace("\n", "\n\n"),
    "repeated header and a footer": PLAIN.replace("\n6730", "\nx,y,elevation\n6730", 3) + "End of data\n\x1a",
    "no data": PLAIN
    + "".join(
        f"{EAST + n},{NORTH + 9},{z}\n" for n, z in enumerate(["0", "-9999", "1e6", "-3.4e38", "", "NaN", "#N/A"])
    )
    + "0,0,-5\n",
}


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    (path := tmp_path_factory.mktemp("plain") / "plain.csv").write_text(PLAIN)
    survey = Survey(path, crs=UTM)
    assert sorted(survey.z) == pytest.approx(sorted(ROWS[:, 2]))
    return survey


@pytest.mark.parametrize("name", SAVINGS)
def test_a_resaved_table_gives_the_same_soundings_in_the_same_order(tmp_path, reference, name):
    (path := tmp_path / "saved.txt").write_text(SAVINGS[name], encoding="utf-8")
    survey = Survey(path, crs=UTM)
    assert survey.rejected == 0
    np.testing.assert_allclose(survey.points, reference.points, atol=1e-6)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("ending", ["\r\n", "\r"])
def test_encodings_and_line_ends_change_nothing(tmp_path, reference, encoding, ending):
    text = PLAIN.replace("x,y,elevation", "Rechtswert,Hochwert,Höhe").replace("\n", ending)
    (path := tmp_path / "saved.csv").write_bytes(("\ufeff" * (encoding == "utf-16-be") + text).encode(encoding))
    np.testing.assert_array_equal(Survey(path, crs=UTM).points, reference.points)


@pytest.mark.parametrize(
    ("text", "unsettled", "option", "settled"),
    [
        (PLAIN, {}, "--crs", {"crs": UTM}),
        (PLAIN.replace("elevation", "z").replace("-", ""), {"crs": UTM}, "--z depth", {"z": "depth"}),
        (format_rows(lambda x, y, z: f"{x} {y} 0.5 {z}"), {"crs": UTM}, "--columns", {"columns": ("1", "2", "4")}),
        (
            format_rows(lambda x, y, z: f"{x},{y},{z},3", "x,y,Height [m],depth\n"),
            {"crs": UTM},
            "--columns",
            {"columns": ("X", "y", "height")},
        ),
        (
            format_rows(lambda x, y, z: f"{y},{x},{z}", "x,y,z\n"),
            {"crs": UTM},
            "--columns 2,1,3",
            {"columns": tuple("213")},
        ),
        ("Tide gauge 3 ft above datum\n" + PLAIN, {"crs": UTM}, "--z-units", {"z_units": "m"}),
    ],
)
def test_what_cannot_be_known_is_asked_for_and_the_option_settles_it(
    tmp_path, reference, text, unsettled, option, settled
):
    (path := tmp_path / "open.csv").write_text(text)
    assert option in refusal(path, **unsettled)
    np.testing.assert_allclose(Survey(path, **unsettled, **settled).points, reference.points, atol=1e-6)


def test_unnamed_degrees_need_their_order_only_if_either_could_be_a_latitude(tmp_path):
    rows = random_rows(40) * (1e-5, 1e-5, 1)
    either = write_rows(tmp_path / "either.xyz", rows + np.array([60, 10, 0]), "", "{:.8f} {:.8f} {}")
    assert "--crs EPSG:4326" in refusal(either)
    assert "--columns 2,1,3" in refusal(either, crs="EPSG:4326")
    assert Survey(either, crs="EPSG:4326", columns=tuple("213")).extent[:2] == (10, 60)
    plain = write_rows(tmp_path / "plain.xyz", rows + np.array([-5, 106, 0]), "", "{:.8f} {:.8f} {}")
    assert Survey(plain, crs="EPSG:4326").extent[:2] == (106, -5)


def test_positions_outside_the_crs_are_refused(tmp_path):
    path = write_rows(tmp_path / "far.csv", ROWS)
    assert "outside the area of OSGB36" in refusal(path, crs="EPSG:27700")
    assert "outside the area of WGS 84" in refusal(path, crs="EPSG:4326")
    assert "not a known CRS" in refusal(path, crs="EPSG:0")


def test_a_crs_is_found_in_a_prj_file_or_in_the_title(tmp_path, reference):
    path = write_rows(tmp_path / "beside.csv", ROWS)
    path.with_suffix(".prj").write_text(CRS(UTM).to_wkt("WKT1_ESRI"))
    titled = write_rows(tmp_path / "titled.csv", ROWS, "# CRS: epsg:32748\nx,y,z")
    assert same_points(Survey(path).points, reference.points)
    assert same_points(Survey(titled).points, reference.points)


def test_with_both_degrees_and_metres_the_crs_chooses(tmp_path):
    rows = [(106 + x * 1e-5, -5 + y * 1e-5, x + EAST, y + NORTH, z) for x, y, z in random_rows(30)]
    path = write_rows(tmp_path / "both.csv", rows, "Lon,Lat,Easting,Northing,z", "{},{},{},{},{}")
    assert Survey(path).extent[:2] == (106, -5)
    assert Survey(path, crs=UTM).extent[:2] == (EAST, NORTH)


def test_a_map_in_feet_asks_for_the_unit_of_its_heights(tmp_path):
    path = write_rows(tmp_path / "florida.csv", random_rows() + np.array([900_000, 600_000, 0]))
    assert "--z-units us-ft" in refusal(path, crs="EPSG:2236")
    survey = Survey(path, crs="EPSG:2236", z_units="us-ft")
    assert survey.size == pytest.approx((60 * 0.3048, 40 * 0.3048), rel=1e-4)
    assert survey.z.min() == pytest.approx(random_rows()[:, 2].min() * 1200 / 3937)


def test_local_feet_are_read_from_the_header(tmp_path):
    survey = Survey(write_rows(tmp_path / "tank.csv", random_rows(), "x (ft),y (ft),height (ft)"), crs="local")
    assert same_points(survey.points, (random_rows() - (30, 20, 0)) * 0.3048)


def test_a_comma_that_could_be_a_thousands_separator_is_not_guessed(tmp_path):
    rows = [(x, y, f"{-z / 10:.3f}".replace(".", ",")) for x, y, z in ROWS]
    path = write_rows(tmp_path / "deep.csv", rows, "x;y;depth", "{};{};{}")
    assert 'line 2: "2,000"' in refusal(path, crs=UTM)
    assert Survey(path, crs=UTM, decimal="comma").z.mean() == pytest.approx(ROWS[:, 2].mean() / 10, abs=1e-3)
    assert Survey(path, crs=UTM, decimal="point").z.mean() == pytest.approx(ROWS[:, 2].mean() * 100, abs=1)


def test_hundreds_beside_thousands_identify_the_separator(tmp_path):
    depths = np.rint(ROWS[:, 2] * -55)
    assert depths.min() < 990 < 1010 < depths.max()
    english = [(x, y, f"{depth:,.0f}") for (x, y, _), depth in zip(ROWS, depths, strict=True)]
    path = write_rows(tmp_path / "deep.csv", english, "x;y;depth", "{};{};{}")
    assert sorted(Survey(path, crs=UTM).z) == sorted(-depths)
    path.write_text(path.read_text().translate(str.maketrans(".,", ",.")))
    assert "--decimal comma" in refusal(path, crs=UTM)
    assert sorted(Survey(path, crs=UTM, decimal="comma").z) == sorted(-depths)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("x,y,z\n", "no rows of numbers"),
        ("1,2\n3,4\n5,6\n", "three columns"),
        ("x,y,z\n1,2,-3\n", "at least 3"),
        ("x,y,z\n" + "1,2,-3\n" * 30, "only 0 m across"),
        (PLAIN + "673001,9371001,-1O.5\n", 'line 62, column 3: "-1O.5" is not a number'),
        (PLAIN.replace("-20.000", "deep"), 'line 2, column 3: "deep"'),
        (
            format_rows(lambda x, y, z: f"{x},{y},{comma(z)}", "x,y,z\n"),
            'line 2: has 4 values for 3 columns, so "-20,000"',
        ),
        (format_rows(lambda x, y, z: f"{x},{y},{z * 1000:.0f}", "x,y,z\n"), "--z-units"),
        ("\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "is neither text nor"),
        ("id,longitude,depth\n1,2,3\n2,3,4\n3,4,6\n", "--columns"),
        ("PK\3\4", "archive"),
    ],
)
def test_a_bad_table_is_refused_with_its_place_and_cause(tmp_path, text, cause):
    (path := tmp_path / "bad.csv").write_bytes(text.encode("latin-1"))
    assert cause in refusal(path, crs="local")


def test_a_fault_far_down_a_long_file_has_its_line(tmp_path):
    (path := tmp_path / "long.csv").write_text(PLAIN + PLAIN.partition("\n")[2] * 700 + "1,2,3x\n")
    assert "line 42,062, column 3" in refusal(path, crs=UTM)


@pytest.mark.parametrize(
    ("text", "degrees"),
    [("5.5S", -5.5), ("W 70.25", -70.25), ("106°30'36\"E", 106.51), ("-5° 30.6'", -5.51), ("60 15 N", 60.25)],
)
def test_angles_may_have_minutes_and_hemispheres(text, degrees):
    assert parse_cell(text).value == pytest.approx(degrees)


@settings(max_examples=100)
@given(st.integers(-(10**11), 10**11), st.sampled_from([" .", " ,", "'.", ",.", ".,"]), st.booleans())
def test_any_grouping_and_decimal_mark_read_back(hundredths, marks, grouped):
    text = format(hundredths / 100, ",.2f" if grouped else ".2f").translate(str.maketrans(",.", marks))
    assert parse_cell(text).value == hundredths / 100


@settings(max_examples=40)
@given(
    st.sampled_from(sorted(SAVINGS)),
    st.integers(0, 300),
    st.integers(0, 9),
    st.text('0123456789,;.\t "\n-e#\0é', max_size=6),
)
def test_a_damaged_table_is_read_or_refused_in_one_line(tmp_path_factory, name, at, cut, junk):
    text = SAVINGS[name][:700]
    (path := tmp_path_factory.mktemp("fuzz") / "fuzz.csv").write_text(text[:at] + junk + text[at + cut :], "utf-8")
    try:
        assert np.isfinite(Survey(path, crs=UTM).points).all()
    except InputError as error:
        assert str(error).startswith(str(path)) and "\n" not in str(error)
