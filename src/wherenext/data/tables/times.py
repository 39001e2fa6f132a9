"""Cells as times. ISO and epoch forms take Arrow's casts; any other form is read once for each distinct part."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from math import nan

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wherenext.arrays import Bools, Floats, Ints
from wherenext.config.reading import DateOrder
from wherenext.data.clock import EPOCH, HOUR
from wherenext.data.tables.values import is_missing, matches
from wherenext.data.visits import NO_TIME

TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
# A smaller number is more often a spreadsheet's day count or a row number than a time before March 1973.
FIRST_EPOCH = 1e8
EPOCH_TEXT = r"^\d{9,19}([.,]\d+)?$"
COMPACT = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:T?(\d\d)(\d\d)(\d\d)?)?(Z|[+-][\d:]+)?$"

AROUND_CLOCK = r"^(?P<before>[^:]*?)(?:(?P<clock>\d\d?:\d\d(?::\d\d)?)(?:[.,]\d+)?(?P<after>.*))?$"
AFTER_CLOCK = re.compile(
    r"\s*(?P<half>[ap])?(?(half)\.?m\b\.?)\s*(?P<utc>z|utc|gmt)?\s*"
    r"(?:(?P<sign>[+-])(?P<hours>1[0-4]|0?\d):?(?P<minutes>[0-5]\d)?\b)?(?:\s*\(.*\))?(?P<rest>.*)",
    re.IGNORECASE | re.DOTALL,
)
FILLER = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th|t)\b|\bat\b|[-/.,年月日]")

YEAR_FIRST = ["%Y %m %d"]
NAMED_MONTH = [f"{day} {year}" for year in ("%Y", "%y") for day in ("%d %b", "%b %d", "%d %B", "%B %d")]
ORDERED = {"day-first": ["%d %m %Y", "%d %m %y"], "month-first": ["%m %d %Y", "%m %d %y"]}


@dataclass
class Times:
    seconds: Ints
    """Since 1970, or NO_TIME where a cell is empty or unreadable."""
    is_instant: Bools
    """False for a wall-clock time."""
    unreadable: Bools
    ambiguous: Bools
    """Dates whose order of day and month nothing settles."""

    @classmethod
    def of(cls, seconds: Ints, is_instant: bool) -> "Times":
        rows = len(seconds)
        return cls(seconds, np.full(rows, is_instant), np.zeros(rows, bool), np.zeros(rows, bool))


def to_times(column: pa.ChunkedArray, order: DateOrder | None) -> Times:
    column = _typed(column)
    if pa.types.is_timestamp(column.type):
        seconds = column.cast(pa.int64()).fill_null(0).to_numpy() // TICKS[column.type.unit]
        if column.null_count:
            seconds[column.is_null().to_numpy()] = NO_TIME
        return Times.of(seconds, column.type.tz is not None)
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        numbers = column.cast(pa.float64(), safe=False).to_numpy()
        present = ~np.isnan(numbers)
        if not all(re.match(COMPACT, f"{number:.0f}") for number in numbers[np.argmax(present) :][:100] if number > 0):
            times = Times.of(_from_epoch(numbers), True)
            times.unreadable = present & (times.seconds == NO_TIME)
            return times
        column = pa.chunked_array([pa.array(numbers, mask=~present)]).cast(pa.int64(), safe=False)
    return _from_writing(pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null(""), order)


def _typed(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if column.type == pa.string():
        is_empty = pc.equal(pc.binary_length(column), 0)
        column = pc.if_else(is_empty, None, column) if pc.any(is_empty).as_py() else column
        for kind in pa.timestamp("us", "UTC"), pa.timestamp("us"), pa.int64():
            with suppress(pa.ArrowInvalid):
                column[:100].cast(kind)  # A cast that fails is slow, so try a few rows first.
                return column.cast(kind)
    return column


def _from_epoch(numbers: Floats) -> Ints:
    """Read seconds, or milli-, micro- or nanoseconds: for any time from 1973 on, the size tells which."""
    seconds = np.where((numbers >= FIRST_EPOCH) & (numbers < 1e19), numbers, NO_TIME)
    while (is_finer := seconds >= 1000 * FIRST_EPOCH).any():
        np.divide(seconds, 1000, out=seconds, where=is_finer)
    return seconds.astype(np.int64)


def _from_writing(text: pa.ChunkedArray, order: DateOrder | None) -> Times:
    spelled = text
    if (is_compact := matches(text, COMPACT)).any():
        spelled = pc.replace_substring_regex(text, COMPACT, r"\1-\2-\3 \4:\5:\6\7")
        spelled = pc.replace_substring_regex(spelled, r":+(Z|[+-].*)?$", r"\1")
    parts = pc.extract_regex(spelled, AROUND_CLOCK).flatten()
    before, clock, after = (part.fill_null("").dictionary_encode().combine_chunks() for part in parts)

    halves, offsets, rests = zip(*map(_read_suffix, [*after.dictionary.to_pylist(), ""]), strict=True)
    half, offset = (np.array(values)[after.indices] for values in (halves, offsets))
    of_day = np.array([_read_clock(value) for value in clock.dictionary.to_pylist()])[clock.indices]
    of_day = np.where(np.isnan(half), of_day, np.where(of_day < 13 * HOUR, of_day % (12 * HOUR) + half, nan))

    days = pc.binary_join_element_wise(before.cast(pa.string()), pa.array(rests).take(after.indices), " ")
    days = days.dictionary_encode()
    midnights, ambiguous = _read_days(days.dictionary.to_pylist(), order)
    seconds = np.nan_to_num(midnights[days.indices] + of_day - np.nan_to_num(offset), nan=NO_TIME).astype(np.int64)

    is_epoch = matches(text, EPOCH_TEXT) & ~is_compact
    seconds[is_epoch] = _from_epoch(pc.replace_substring(text.filter(is_epoch), ",", ".").cast(pa.float64()).to_numpy())
    unreadable = (seconds == NO_TIME) & ~is_missing(text)
    return Times(seconds, is_epoch | ~np.isnan(offset), unreadable, ambiguous[days.indices])


def _read_clock(clock: str) -> float:
    hours, minutes, seconds = map(int, f"{clock or 0}:0:0".split(":")[:3])
    return hours * HOUR + minutes * 60 + seconds if hours < 24 and minutes < 60 and seconds <= 60 else nan


def _read_suffix(suffix: str) -> tuple[float, float, str]:
    """Return the seconds that AM or PM adds and the seconds east of UTC, each NaN if absent, and what follows them."""
    found = AFTER_CLOCK.match(suffix)
    assert found, "every part of the pattern is optional"
    half = {"a": 0, "p": 12 * HOUR}.get((found["half"] or "").lower(), nan)
    east = int(found["hours"] or 0) * HOUR + int(found["minutes"] or 0) * 60
    return half, -east if found["sign"] == "-" else east if found["sign"] or found["utc"] else nan, found["rest"]


def _read_days(days: list[str], order: DateOrder | None) -> tuple[Floats, Bools]:
    """Return each date's midnight in seconds, or NaN, and which dates are ambiguous."""
    words = [FILLER.sub(" ", day.lower()).split() for day in days]
    read = {
        name: np.array([_midnight(day, YEAR_FIRST + forms + NAMED_MONTH) for day in words])
        for name, forms in ORDERED.items()
    }
    if order:
        return read[order], np.zeros(len(days), bool)
    by_day, by_month = read.values()
    only_day, only_month = np.isnan(by_month) & ~np.isnan(by_day), np.isnan(by_day) & ~np.isnan(by_month)
    # 24-01-15 could even start with its year, so no other date settles it.
    short = np.array([len(day) == 3 and all(word.isdigit() and len(word) <= 2 for word in day) for day in words], bool)
    if only_day.any() != only_month.any():
        return by_day if only_day.any() else by_month, short
    return by_day, short | only_day | only_month | (np.abs(by_day - by_month) > 0)


def _midnight(words: list[str], forms: Sequence[str]) -> float:
    for form in forms if len(words) == 3 else ():
        with suppress(ValueError):
            return (datetime.strptime(" ".join(words), form) - EPOCH).total_seconds()
    return nan
