from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from wherenext.data.clock import DAY, as_datetime, to_instant, to_local, weekday

ZONES = ["America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu", "America/Santiago", "Pacific/Apia"]


@pytest.mark.parametrize("names", [ZONES, ZONES[:1]])
def test_both_clocks_agree_with_the_zone_database_through_a_year_of_changes(names):
    rng = np.random.default_rng(0)
    seconds = int(datetime(2011, 1, 1, tzinfo=UTC).timestamp()) + rng.integers(366 * DAY, size=20_000)
    zones = rng.integers(len(names), size=len(seconds))
    found = zip(
        seconds.tolist(), zones, to_local(seconds, zones, names), to_instant(seconds, zones, names), strict=True
    )
    for second, number, local, instant in found:
        zone = ZoneInfo(names[number])
        assert as_datetime(local) == datetime.fromtimestamp(second, zone).replace(tzinfo=None)
        assert instant == as_datetime(second).replace(tzinfo=zone).timestamp()


@pytest.mark.parametrize(
    ("zone", "change"), [("America/Recife", "2000-10-15T02:00"), ("Africa/Monrovia", "1972-01-07T00:44:30")]
)
def test_a_change_is_found_to_the_second_even_after_a_week_of_summer_time(zone, change):
    seconds = int(datetime.fromisoformat(change + "Z").timestamp()) + np.array([-1, 0])
    expected = [datetime.fromtimestamp(second, ZoneInfo(zone)).utcoffset().total_seconds() for second in seconds]
    assert expected[0] != expected[1]
    assert (to_local(seconds, np.zeros(2, int), [zone]) - seconds).tolist() == expected


def test_weekdays_count_from_monday():
    days = np.arange(-3, 10) * DAY
    assert weekday(days).tolist() == [as_datetime(day).weekday() for day in days]
