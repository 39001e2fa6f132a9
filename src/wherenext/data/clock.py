"""Instants and local times. Both are whole seconds: since 1970 in UTC, and since 1970 on the local wall clock."""

from collections.abc import Callable, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa

from wherenext.arrays import Floats, Ints

HOUR = 3600
DAY = 24 * HOUR
EPOCH = datetime(1970, 1, 1)
# Clocks change on a quarter of an hour, so one look-up serves a whole quarter.
QUARTER = HOUR // 4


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


def as_datetime(local: int) -> datetime:
    """Return a wall-clock time as a datetime without a zone."""
    return EPOCH + timedelta(seconds=int(local))


def hour_of_day(local: Ints) -> Floats:
    return np.asarray(local % DAY / HOUR)


def weekday(local: Ints) -> Ints:
    """Return 0 for Monday to 6 for Sunday."""
    return (local // DAY + EPOCH.weekday()) % 7


def _offsets(seconds: Ints, zones: Ints, names: Sequence[str], look_up: Callable[[str, int], int]) -> Ints:
    keys = pa.array(seconds // QUARTER * len(names) + zones).dictionary_encode()
    found = [look_up(names[key % len(names)], key // len(names) * QUARTER) for key in keys.dictionary.to_pylist()]
    return np.array(found, np.int64).take(np.asarray(keys.indices))


@lru_cache(maxsize=1 << 16)
def _offset_at_instant(zone: str, instant: int) -> int:
    return _seconds_east(as_datetime(instant).replace(tzinfo=UTC).astimezone(ZoneInfo(zone)))


@lru_cache(maxsize=1 << 16)
def _offset_at_local(zone: str, local: int) -> int:
    return _seconds_east(as_datetime(local).replace(tzinfo=ZoneInfo(zone)))


def _seconds_east(moment: datetime) -> int:
    return int((moment.utcoffset() or timedelta()).total_seconds())
