import time

import pytest
from data.samples import PLACES, local_times, read

from wherenext.errors import InputError

NEW_YORK, TOKYO = "7", "9007199254740993"


def local(folder, *times, place=NEW_YORK, column="time", **reading):
    rows = "".join(f"u{at};{place};{written}\n" for at, written in enumerate(times))
    return local_times(read(folder, PLACES, f"user_id;place_id;{column}\n{rows}", **reading))


INSTANTS = [
    "2012-04-17T18:00:00Z", "2012-04-17 18:00:00+00:00", "2012-04-17T14:00:00.250-04:00", "2012-04-17T23:30+0530",
    "2012-04-17 14:00:00-04", "2012-04-17 18:00:00 UTC", "20120417T180000Z", "1334685600", "1334685600.5",
    "1334685600000",
    "1334685600000000", "1334685600000000000", "Tue Apr 17 18:00:00 +0000 2012", "Tue, 17 Apr 2012 18:00:00 GMT",
    "Tue Apr 17 2012 20:00:00 GMT+0200 (Central European Summer Time)",
]  # fmt: skip
WALL_CLOCK = [
    "2012-04-17T14:00:00", "2012-04-17 14:00", "2012/04/17 14:00:00", "17/04/2012 14:00", "4/17/2012 2:00 PM",
    "17.04.2012, 14:00", "17 Apr 2012 14:00", "April 17th, 2012 at 2:00 p.m.", "17-Apr-12 14:00", "2012年4月17日 14:00",
    "20120417140000", "201204171400",
]  # fmt: skip


@pytest.mark.parametrize("written", INSTANTS + WALL_CLOCK)
def test_one_time_gives_one_result_however_it_is_spelled(tmp_path, written):
    assert local(tmp_path, written) == ["2012-04-17T14:00:00"]
    assert local(tmp_path, written, "1 May 2012") == ["2012-04-17T14:00:00", "2012-05-01T00:00:00"]


@pytest.mark.parametrize("machine_zone", ["UTC", "Pacific/Auckland"])
def test_an_instant_is_local_time_at_the_place_on_any_machine(tmp_path, monkeypatch, machine_zone):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", machine_zone)
        time.tzset()
        seen = [local(tmp_path, "2012-04-03T18:00Z", "Apr 3 2012 9:00", place=place) for place in (NEW_YORK, TOKYO)]
    time.tzset()
    assert seen == [["2012-04-03T14:00:00", "2012-04-03T09:00:00"], ["2012-04-04T03:00:00", "2012-04-03T09:00:00"]]


def test_a_column_that_says_utc_is_believed(tmp_path):
    assert local(tmp_path, "2012-04-03 18:00", column="UTC_time") == ["2012-04-03T14:00:00"]


def test_a_date_and_a_time_may_stand_in_two_columns(tmp_path):
    assert local(tmp_path, "2012-04-03;14:05", column="Date;Time") == ["2012-04-03T14:05:00"]


def test_twelve_on_the_clock_is_midnight_or_noon(tmp_path):
    assert local(tmp_path, "2012-04-03 12:10 AM", "2012-04-03 12:10 PM") == [
        "2012-04-03T00:10:00",
        "2012-04-03T12:10:00",
    ]


@pytest.mark.parametrize("dates", [["03/04/2012"], ["13/04/2012", "04/13/2012"], ["24-01-15", "24-02-16"]])
def test_dates_in_an_unknown_order_are_refused_with_the_flag(tmp_path, dates):
    with pytest.raises(InputError, match="--dates day-first or --dates month-first"):
        local(tmp_path, *dates)


def test_the_flag_or_another_date_settles_the_order(tmp_path):
    assert local(tmp_path, "03/04/2012", dates="day-first") == ["2012-04-03T00:00:00"]
    assert local(tmp_path, "3/4/12", dates="month-first") == ["2012-03-04T00:00:00"]
    assert local(tmp_path, "03/04/2012", "13/04/2012")[0] == "2012-04-03T00:00:00"
    assert local(tmp_path, "03/04/2012", "04/13/2012")[0] == "2012-03-04T00:00:00"


@pytest.mark.parametrize(
    "written",
    [
        "41002.58",
        "17",
        "1.33E+09",
        "14:00",
        "2012-04-03 14:00 EST",
        "2012-02-30",
        "2012-04-03 25:00",
        "2012-04-03 14:00 PM",
    ],
)
def test_a_time_that_cannot_be_known_is_refused(tmp_path, written):
    with pytest.raises(InputError, match="must hold dates with times"):
        local(tmp_path, written)
