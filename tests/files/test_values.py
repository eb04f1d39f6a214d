"""Times, numbers and scales."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from likewise.core.data.scale import Scale
from likewise.core.errors import InputError
from likewise.core.files.events import read_events
from likewise.core.files.times import format_time, parse_time

MOMENT = datetime(2020, 3, 20, 15, 4, tzinfo=UTC).timestamp()
STANDARD = [
    *("1584716640", "1584716640000", "1584716640.0", "2020-03-20T15:04:00Z", "2020-03-20 15:04:00 UTC"),
    *("2020-03-20T15:04", "2020-03-20T17:04:00.000+02:00", "2020-03-20 10:04:00-05", "20200320T150400Z"),
]
SPREADSHEET = [
    *("20/03/2020 15:04", "3/20/2020 3:04:00 PM", "3/20/20 15:04", "20.03.2020 15:04:00", "2020/03/20 15:04"),
    *("20-Mar-20 15:04", "March 20th, 2020 at 3:04 pm", "Fri, 20 Mar 2020 15:04:00 GMT", "43910.62777778"),
    *("20200320150400", "1,584,716,640", "1584716640000000", "1584716640000000000"),
]


def column(name, cells):
    return f"user;item;{name}\n" + "".join(f"u;i{at};{cell}\n" for at, cell in enumerate(cells))


@pytest.mark.parametrize("spelled", STANDARD + SPREADSHEET)
def test_spellings_of_a_time(read, spelled):
    assert [event[4] for event in read(column("time", [spelled, ""]))] == [MOMENT, None]


@pytest.mark.parametrize("spelled", [*STANDARD, 1584716640, 1584716640000.0])
def test_one_time_is_read_as_in_a_file(spelled):
    assert parse_time(spelled) == MOMENT * 1e6
    assert format_time(parse_time(spelled)) == "2020-03-20T15:04:00Z"


@pytest.mark.parametrize(
    "value",
    ["soon", "", "2999-01-01", "2020-02-30", 253402300800, 1e18, 10**400, -1, np.nan, True],
    ids=lambda value: str(value)[:12],
)
def test_a_bad_time_is_refused(value):
    with pytest.raises(InputError) as caught:
        parse_time(value)
    assert caught.value.field == "time"


def test_random_moments_survive_every_format(read):
    seconds = np.random.default_rng(0).integers(10**9, 17 * 10**8, 60).tolist()
    moments = [datetime(1970, 1, 1) + timedelta(seconds=second) for second in seconds]
    for form in ("%d/%m/%Y %H:%M:%S", "%m/%d/%y %I:%M:%S %p", "%d %B %Y %H:%M:%S", "%c", "%m-%d-%Y %H:%M:%S"):
        assert [event[4] for event in read(column("date", [f"{moment:{form}}" for moment in moments]))] == seconds


def test_day_and_month_are_settled_by_any_row_or_by_the_option(read, any_block_size):
    april, march = (datetime(2020, *day, tzinfo=UTC).timestamp() for day in ((4, 3), (3, 4)))
    unclear = ["03/04/2020"] * 12
    with pytest.raises(InputError, match=r"'03/04/2020' can be read in more than one way.*--dates"):
        read(column("date", unclear))
    assert read(column("date", unclear), dates="month-first")[0][4] == march
    assert read(column("date", [*unclear, "25/04/2020"]))[0][4] == april
    with pytest.raises(InputError, match="line 3: time '04/25/2020' is not a valid date"):
        read(column("date", ["25/04/2020", "04/25/2020"]))


def test_a_short_year_that_could_be_at_either_end_is_asked_about(read):
    with pytest.raises(InputError, match="--dates"):
        read(column("date", ["20-03-04"]))
    assert read(column("date", ["20-03-20 15:04"]), dates="year-first")[0][4] == MOMENT


@pytest.mark.parametrize(
    ("cells", "options", "counts"),
    [
        (["1,234", "7"], {"decimal": "point"}, [1234, 7]),
        (["1,234", "7"], {"decimal": "comma"}, [1.234, 7]),
        (["1.234", "2.000.000"], {}, [1234, 2e6]),
        (["1.234", "0.5"], {}, [1.234, 0.5]),
        (["1.234", "2.000"], {}, [1.234, 2]),
        (["1\xa0234", "1.234,5", " 3 "], {}, [1234, 1234.5, 3]),
    ],
)
def test_spellings_of_a_count(read, cells, options, counts):
    assert [event[3] for event in read(column("plays", cells), **options)] == counts


@pytest.mark.parametrize("cell", ["1,234", "1.234"])
def test_a_mark_that_could_be_either_is_asked_about(read, cell):
    with pytest.raises(InputError, match="--decimal"):
        read(column("plays", [cell, "7"]))


@pytest.mark.parametrize(
    ("ratings", "scale"),
    [
        ([3, 4, 5], (1, 5)),
        ([0.5, 4, 5], (0.5, 5)),
        ([*range(11)] * 5, (0, 10)),
        (np.linspace(-9.9, 9.9, 50), (-10, 10)),
        ([0] * 30 + [1] * 9, (0, 1)),
        ([1] * 30 + [-1], (-1, 1)),
        ([1] * 60, (0, 1)),
    ],
)
def test_the_usual_scale_that_fits(saved, ratings, scale):
    assert read_events(saved(column("rating", ratings))).log.scale == Scale(*scale)


@pytest.mark.parametrize("stray", [7, 55, -1, 1e9])
def test_one_stray_rating_does_not_stretch_the_scale(saved, any_block_size, stray):
    path = saved(column("rating", [5, stray, *[1, 2, 3, 4, 5] * 3]))
    with pytest.raises(InputError, match=r"line 3: rating \S+ is off the scale 1 to 5"):
        read_events(path)
    events = read_events(path, skip_bad_rows=True)
    assert (len(events), events.log.scale) == (16, Scale(1, 5))
    assert len(read_events(path, scale=(-1, 1e9))) == 17


def test_a_heap_of_zeros_is_asked_about(read, saved):
    content = column("rating", [0] * 20 + [1, 5, 7, 8, 8, 9, 10])
    with pytest.raises(InputError, match=r"20 of 27 ratings are 0.*--zeros unrated"):
        read(content)
    assert read(content, zeros="rating")[0][2:4] == read(content, scale="0..10")[0][2:4] == ("rating", 0)
    assert read(content, zeros="unrated")[0][2:4] == ("interaction", 1)
    assert read_events(saved(content), zeros="unrated").log.scale == Scale(1, 10)
    with pytest.raises(InputError, match=r"line 2: rating 0 is off the scale 1 to 10 \(--zeros"):
        read(content, scale="1..10")


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        ([1] * 15 + [2, 2, 3, 4, 7], "interaction"),
        ([1, 2, 2, 3, 3, 4, 6, 9, 14, 40], "interaction"),
        ([20, 40, 60, 80, 100], "rating"),
        ([1, 2, 3, 4, 5] * 5, "rating"),
    ],
)
def test_values_with_no_name_are_counts_if_they_fall_off_like_counts(read, values, kind):
    assert {event[2] for event in read(column("x", values))} == {kind}
