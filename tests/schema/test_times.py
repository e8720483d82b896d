from datetime import UTC, date, datetime

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamnovelty.errors import InputError
from streamnovelty.schema.times import AmbiguousDate, TimeReader, to_seconds

MOMENT = datetime(2024, 1, 31, 15, 4, tzinfo=UTC)
SECONDS = 1_706_713_440


@pytest.mark.parametrize(
    "value",
    [
        *(
            MOMENT,
            MOMENT.replace(tzinfo=None),
            pd.Timestamp(MOMENT),
            pd.Timestamp("2024-01-31 15:04"),
        ),
        *(np.datetime64("2024-01-31T15:04", "ns"), np.int64(SECONDS), str(SECONDS)),
        *(SECONDS * 1000**power for power in range(4)),
        *("2024-01-31 15:04", "2024-01-31T16:04:00+01:00", "2024-01-31 15:04:00 UTC"),
        *("20240131T150400Z", "2024/01/31 15:04", "31.01.2024 15:04", "31/01/2024 15:04"),
        *("1/31/24 3:04 PM", "31 Jan 2024 15:04", "January 31st, 2024 3:04 pm"),
        *(
            "Wed, 31 Jan 2024 15:04:00 GMT",
            "31/Jan/2024:10:04:00 -0500",
            "Wed Jan 31 15:04:00 2024",
        ),
    ],
    ids=str,
)
def test_spellings_of_one_moment(value):
    assert to_seconds(value) == SECONDS


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("2024-012", "2024-01-12"),
        ("2024-W05-3T15:04", "2024-01-31T15:04"),
        ("2024-01-31+01:00", "2024-01-30T23:00"),
        ("2024-01-31-15:04:05", "2024-01-31T15:04:05"),
        ("2024/02/01", "2024-02-01"),
        ("01.02.24", "2024-02-01"),
        ("2024-01", "2024-01-01"),
    ],
)
def test_rarer_spellings(text, meant):
    assert to_seconds(text, day_first=True) == to_seconds(datetime.fromisoformat(meant))


@pytest.mark.parametrize(
    ("text", "form"),
    [
        ("2024-01-31T15:04.5", "fraction of a minute"),
        ("2024-01-31T15,5", "fraction of a minute or hour"),
        ("04:30.5", "fraction of a minute"),
        ("2024-01-31-05:00", "a time of day or an offset"),
    ],
)
def test_a_form_that_could_be_misread_is_named(text, form):
    with pytest.raises(InputError, match=form):
        to_seconds(text)


def test_a_date_is_its_midnight():
    assert to_seconds(date(1970, 1, 2)) == to_seconds("1970-01-02") == 86_400


@pytest.mark.parametrize(
    "value",
    [
        None,
        True,
        "",
        "soon",
        "Jan 31 15:04:05",
        "Monday",
        "31/02/2024",
        "2024-01-31 15:04 EST",
        np.nan,
        np.inf,
        pd.NaT,
        np.datetime64("NaT", "s"),
    ],
    ids=str,
)
def test_what_is_no_time(value):
    with pytest.raises(InputError):
        to_seconds(value)


@pytest.mark.parametrize(
    ("value", "time_format"),
    [("31|01|24 1504", "%d|%m|%y %H%M"), (45322 + 904 / 1440, "excel"), (SECONDS * 1000, "ms")],
)
def test_a_given_format(value, time_format):
    assert to_seconds(value, time_format) == SECONDS


def test_the_order_of_day_and_month_is_never_guessed():
    with pytest.raises(AmbiguousDate, match="--time-format '%d/%m/%Y %H:%M'"):
        TimeReader()("01/02/2024 10:00")


def test_a_stream_keeps_the_order_that_it_has_shown():
    read = TimeReader()
    read("13/02/2024")
    assert read("01/03/2024") == to_seconds("2024-03-01")
    with pytest.raises(InputError):
        read("03/14/2024")


def test_a_stream_that_may_count_spreadsheet_days_is_not_guessed():
    with pytest.raises(AmbiguousDate, match="--time-format excel"):
        TimeReader()(45292.4)
    read = TimeReader()
    assert [read(0), read(45292.4)] == [0, 45292.4]


def test_a_stream_of_compact_dates():
    read = TimeReader()
    assert [read(20240131150400), read(SECONDS)] == [SECONDS] * 2


@settings(derandomize=True, database=None, deadline=None)
@given(st.text("0123456789-/.: TZ+e²janpm", max_size=25))
def test_any_text_is_a_finite_time_or_an_input_error(text):
    try:
        seconds = TimeReader()(text)
    except InputError:
        return
    assert np.isfinite(seconds)
