"""Surveys and observations read a table's numbers by one rule."""

import pytest

from halocline._errors import InputError
from halocline._importers.survey.formats import read_soundings
from halocline._importers.survey.soundings import SurveyOptions, SurveySource
from halocline._observations.reader import read_observations
from halocline._tables.headings import split_words


def survey_x(path, **options):
    return read_soundings(SurveySource(path, SurveyOptions(**options))).x.tolist()


def observed_x(path):
    return [entry.fixes[0].east for entry in read_observations(path)]


def table(folder, rows):
    (path := folder / "table.csv").write_text("x;y;z\n" + "".join(f"{row};-3\n" for row in rows))
    return path


@pytest.mark.parametrize("read", [survey_x, observed_x])
@pytest.mark.parametrize(
    ("rows", "first"),
    [
        (["1.234;2"], 1.234),
        (["1,234;2", "0,5;2"], 1.234),
        (["1,234;2,5"], 1.234),
        (["1.234;2,5", "0.5;2"], 1.234),
        (["1,234;2", "1,234.5;2"], 1234),
        (["1.234;2", "1.234,5;2"], 1234),
        (["1.234;2", "1.234.567;2"], 1234),
        (["1,234;9,371,200"], 1234),
        (["1.234;9.371.200"], 1234),
        (["1,234;2", *["636;2"] * 9], 1234),
    ],
)
def test_the_other_numbers_show_what_a_mark_means(tmp_path, read, rows, first):
    assert read(table(tmp_path, rows))[0] == first


@pytest.mark.parametrize("read", [survey_x, observed_x])
@pytest.mark.parametrize(
    "rows",
    [
        ["1,234;2"],
        ["1,234;2.5"],
        ["1.234;2,5"],
        ["1,234;2", "636;2"],
        ["1.234;2", "3,5;2"],
        ["1,234;2,5", "3.5;2"],
        ["1,234;2,5", *["636;2"] * 9],
        ["1.234;2", *["636;2"] * 9],
    ],
)
def test_missing_or_conflicting_evidence_is_refused(tmp_path, read, rows):
    with pytest.raises(InputError, match=r'line 2: .*"1[.,]234"'):
        read(table(tmp_path, rows))


def test_the_decimal_option_settles_a_point_beside_decimal_commas(tmp_path):
    path = table(tmp_path, ["1.234;2,5"] * 1200)
    assert set(survey_x(path, decimal="point")) == {1.234}
    assert set(survey_x(path, decimal="comma")) == {1234}


def test_a_row_that_begins_with_a_spreadsheet_error_is_no_comment(tmp_path):
    (path := tmp_path / "bands.csv").write_text("band,x,y,z\n#DIV/0!,1,2,-3\n# 5,6,7,8\n#N/A,4,5,-6\n7,8,9,-1\n")
    assert survey_x(path) == [1, 4, 8]


def test_a_row_of_totals_is_no_observation(tmp_path):
    (path := tmp_path / "dive.csv").write_text("name,x,y\nA,1,2\nB,3,4\nTotal,4,6\n")
    with pytest.raises(InputError, match="line 4 looks like a row of totals"):
        read_observations(path)


@pytest.mark.parametrize(
    ("heading", "words"),
    [("WaterDepth_m", "water depth m"), ("xLocal", "x local"), ("dZ", "dz"), ("Höhe (%)", "hohe percent")],
)
def test_a_heading_splits_into_plain_words(heading, words):
    assert split_words(heading) == words.split()
