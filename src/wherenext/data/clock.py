"""Instants and local times. Both are whole seconds: since 1970 in UTC, and since 1970 on the local wall clock."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from operator import sub
from zoneinfo import ZoneInfo

import numpy as np

from wherenext.arrays import Bools, Floats, Ints

HOUR = 3600
DAY = 24 * HOUR
WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
EPOCH = datetime(1970, 1, 1)
EPOCH_INSTANT = EPOCH.replace(tzinfo=UTC)
TIME_BITS = 40
"""Room for any time, so that a number and a time can be sorted as one key."""
# No clock has changed twice within so short a time.
SHORTEST_SEASON = 4 * DAY
LONG_YEAR = 92 * SHORTEST_SEASON

LookUp = Callable[[str, int], int]
"""Gives a zone's offset at a time."""


def zones_at(lat: Floats, lon: Floats) -> list[str]:
    """Return the IANA time zone of each point."""
    from tzfpy import get_tz

    return [get_tz(x, y) or "UTC" for x, y in zip(lon.tolist(), lat.tolist(), strict=True)]


def to_local(instants: Ints, zones: Ints, names: Sequence[str]) -> Ints:
    """Return what the wall clock shows at each instant, in the zone `names[zones[i]]`."""
    return instants + _offsets(instants, zones, names, _offset_at_instant)


def to_instant(local: Ints, zones: Ints, names: Sequence[str]) -> Ints:
    """Return the instant of each wall-clock time. An hour that the clock shows twice is read as the first."""
    return local - _offsets(local, zones, names, _offset_at_local)


def to_seconds(moments: Sequence[datetime]) -> tuple[Ints, Bools]:
    """Return each time in seconds since 1970, and whether that is an instant rather than a wall-clock time."""
    is_instant = [moment.tzinfo is not None for moment in moments]
    spans = map(sub, moments, map((EPOCH, EPOCH_INSTANT).__getitem__, is_instant))
    return np.array([span.days * DAY + span.seconds for span in spans], np.int64), np.array(is_instant, bool)


def as_datetime(local: int) -> datetime:
    """Return a wall-clock time as a datetime without a zone."""
    return EPOCH + timedelta(seconds=int(local))


def hour_of_day(local: Ints) -> Floats:
    return np.asarray(local % DAY / HOUR)


def weekday(local: Ints) -> Ints:
    """Return 0 for Monday to 6 for Sunday."""
    return (local // DAY + EPOCH.weekday()) % 7


def _offsets(seconds: Ints, zones: Ints, names: Sequence[str], look_up: LookUp) -> Ints:
    """Search one sorted table of the clock changes in these zones and years."""
    if not len(seconds):
        return seconds
    years = range(int(seconds.min()) // LONG_YEAR, int(seconds.max()) // LONG_YEAR + 1)
    present = np.bincount(zones).nonzero()[0].tolist() if len(names) > 1 else [0]
    changes = [
        ((zone << TIME_BITS) + start, offset)
        for zone in present
        for year in years
        for start, offset in _changes(names[zone], year, look_up)
    ]
    starts, offsets = np.array(changes).T
    keys = (zones.astype(np.int64) << TIME_BITS) + seconds if len(names) > 1 else seconds
    return np.asarray(offsets.take(starts[1:].searchsorted(keys, "right")))


@lru_cache(maxsize=1 << 16)
def _changes(zone: str, year: int, look_up: LookUp) -> list[tuple[int, int]]:
    """Return the second from which each offset of the year holds, and that offset."""
    changes = [(year * LONG_YEAR, look_up(zone, year * LONG_YEAR))]
    for start in range(year * LONG_YEAR, (year + 1) * LONG_YEAR, SHORTEST_SEASON):
        if (offset := look_up(zone, start + SHORTEST_SEASON)) != changes[-1][1]:
            changes.append((_first_second(range(start, start + SHORTEST_SEASON), zone, offset, look_up), offset))
    return changes


def _first_second(seconds: range, zone: str, offset: int, look_up: LookUp) -> int:
    return seconds.start + bisect_left(seconds, True, key=lambda second: look_up(zone, second) == offset)


def _offset_at_instant(zone: str, instant: int) -> int:
    return _seconds_east(as_datetime(instant).replace(tzinfo=UTC).astimezone(ZoneInfo(zone)))


def _offset_at_local(zone: str, local: int) -> int:
    return _seconds_east(as_datetime(local).replace(tzinfo=ZoneInfo(zone)))


def _seconds_east(moment: datetime) -> int:
    return int((moment.utcoffset() or timedelta()).total_seconds())
