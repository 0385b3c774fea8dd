import pytest

from pipeline.model.errors import suggest
from pipeline.model.units import format_duration, format_size, parse_duration


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90", 90), ("0.5", 0.5), ("90s", 90), ("5m", 300), ("1.5h", 5400), ("250ms", 0.25)],
)
def test_durations_read_as_users_write_them(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize("text", ["", "abc", "-1", "5 days", "nan", "inf", "1e9", "1,5"])
def test_anything_else_is_no_duration(text):
    with pytest.raises(ValueError, match="not a duration"):
        parse_duration(text)


def test_durations_and_sizes_are_written_in_a_fitting_unit():
    assert [format_duration(s) for s in (0.25, 9.99, 90, 600, 9000)] == [
        "0.25 s",
        "10 s",
        "90 s",
        "10 min",
        "2.5 h",
    ]
    assert [format_size(size) for size in (2000, 5e6, 2.5e9)] == ["2 kB", "5 MB", "2.5 GB"]


def test_an_unknown_name_gets_its_near_miss_or_the_choices():
    assert suggest("inodb", ["innodb", "aria"]) == "Did you mean 'innodb'?"
    assert suggest("zzz", ["innodb", "aria"]) == "Choose from: aria, innodb."
