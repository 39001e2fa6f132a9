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
# Clocks change only on a quarter of an hour.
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


def _offsets(
    seconds: Ints, zones: Ints, names: Sequence[str], look_up: Callable[[str, int], int], span: int = DAY
) -> Ints:
    """Look up each distinct day once, and only a day on which the clock changes by its quarters of an hour."""
    keys = pa.array(seconds // span * len(names) + zones if len(names) > 1 else seconds // span).dictionary_encode()
    spans = [(names[key % len(names)], key // len(names) * span) for key in keys.dictionary.to_pylist()]
    first = np.array([look_up(zone, start) for zone, start in spans], np.int32)
    changes = first != np.array([look_up(zone, start + span - QUARTER) for zone, start in spans], np.int32)
    numbers = np.asarray(keys.indices)
    offsets = first.take(numbers)
    if changes.any():
        rows = np.flatnonzero(changes.take(numbers))
        offsets[rows] = _offsets(seconds[rows], zones[rows], names, look_up, QUARTER)
    return offsets


@lru_cache(maxsize=1 << 16)
def _offset_at_instant(zone: str, instant: int) -> int:
    return _seconds_east(as_datetime(instant).replace(tzinfo=UTC).astimezone(ZoneInfo(zone)))


@lru_cache(maxsize=1 << 16)
def _offset_at_local(zone: str, local: int) -> int:
    return _seconds_east(as_datetime(local).replace(tzinfo=ZoneInfo(zone)))


def _seconds_east(moment: datetime) -> int:
    return int((moment.utcoffset() or timedelta()).total_seconds())
