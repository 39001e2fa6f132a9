"""Cells as times."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wherenext.arrays import Bools, Floats, Ints
from wherenext.config.reading import DateOrder
from wherenext.data.tables.sql import query
from wherenext.data.tables.values import is_missing, matches
from wherenext.data.visits import NO_TIME

TICKS = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
# Smaller numbers are more often a spreadsheet's day count or a row number than a time before March 1973.
FIRST_EPOCH = 1e8
EPOCH = r"^\d{9,19}([.,]\d+)?$"
COMPACT = r"^(19|20)\d\d(0[1-9]|1[0-2])[0-3]\d(\d{4}|\d{6})?$"
CLOCK = r"(?i)(?:^|[T ,]+(?:at )?)(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,]\d+)?)? ?([ap]m\b)? ?(Z|UTC|GMT)? ?(?:([+-])(\d\d?):?(\d\d)?\b)?"

DATES = ["%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"]
ORDERED = {"day-first": ["%d %m %Y"], "month-first": ["%m %d %Y"]}

# Takes the clock and its offset out, and leaves the date as three words.
SPLIT = r"""
WITH spelled AS (
    SELECT regexp_replace(regexp_replace(text, '^(\d{4})(\d\d)(\d\d)T?(\d\d)(\d\d)(\d\d)?(Z|[+-].*)?$', '\1-\2-\3 \4:\5:\6\7'),
                          '^(\d{4})(\d\d)(\d\d)$', '\1-\2-\3').regexp_replace(':(Z|[+-].*)?$', '\1') AS text FROM cells
), parts AS (
    SELECT regexp_extract(text, $clock, ['h', 'm', 's', 'half', 'utc', 'sign', 'oh', 'om']) AS c,
           text.regexp_replace($clock, ' ').regexp_replace('(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*', '')
               .regexp_replace('(\d)(st|nd|rd|th)\b', '\1').regexp_replace('[-/.,年月日\s]+', ' ', 'g').trim() AS day
    FROM spelled
), numbers AS (
    SELECT c, day, coalesce(try_cast(c.h AS INT), 0) AS h, coalesce(try_cast(c.m AS INT), 0) AS m,
           coalesce(try_cast(c.s AS INT), 0) AS s,
           coalesce(try_cast(c.oh AS INT), 0) * 60 + coalesce(try_cast(c.om AS INT), 0) AS east
    FROM parts
)
SELECT day, coalesce(c.utc != '' OR c.sign != '', false) AS is_instant,
       CASE WHEN h < if(c.half = '', 24, 13) AND m < 60 AND s < 61 AND east <= 14 * 60 THEN
           if(c.half = '', h, h % 12 + if(lower(c.half) = 'pm', 12, 0)) * 3600 + m * 60 + s - if(c.sign = '-', -60, 60) * east
       END AS seconds
FROM numbers
"""


@dataclass
class Times:
    seconds: Ints
    """Since 1970, or NO_TIME where a cell is empty or unreadable."""
    is_instant: Bools
    """False for a wall-clock time."""
    unreadable: Bools
    ambiguous: Bools
    """Dates that read differently day-first and month-first, when nothing settles which is meant."""

    @classmethod
    def of(cls, seconds: Ints, is_instant: bool) -> "Times":
        return cls(seconds, np.full(len(seconds), is_instant), np.zeros(len(seconds), bool), np.zeros(len(seconds), bool))


def to_times(column: pa.ChunkedArray, order: DateOrder | None) -> Times:
    if pa.types.is_date(column.type):
        column = column.cast(pa.timestamp("s"))
    if column.type == pa.string():
        for kind in pa.timestamp("us", "UTC"), pa.timestamp("us"), pa.int64():
            with suppress(pa.ArrowInvalid):
                column[:100].cast(kind)  # A cast that fails is slow, so try a few rows first.
                column = column.cast(kind)
                break
    if pa.types.is_timestamp(column.type):
        ticks = column.cast(pa.int64())
        seconds = ticks.fill_null(0).to_numpy() // TICKS[column.type.unit]
        seconds[ticks.is_null().to_numpy()] = NO_TIME
        return Times.of(seconds, column.type.tz is not None)
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        numbers = column.cast(pa.float64(), safe=False).to_numpy()
        present = ~np.isnan(numbers)
        sample = column.filter(present)[:100].cast(pa.string())
        if not matches(sample, COMPACT).all():
            times = Times.of(_from_epoch(numbers), True)
            times.unreadable = present & (times.seconds == NO_TIME)
            return times
        column = pc.if_else(present, column, None)
    return _from_writing(pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null(""), order)


def _from_epoch(numbers: Floats) -> Ints:
    """Read seconds, or milli-, micro- or nanoseconds: for any time from 1973 on, the size tells which."""
    scale = 1000.0 ** np.searchsorted([FIRST_EPOCH * 1e3, FIRST_EPOCH * 1e6, FIRST_EPOCH * 1e9], numbers, "right")
    return np.where((numbers >= FIRST_EPOCH) & (numbers < 1e19), np.floor(numbers / scale), NO_TIME).astype(np.int64)


def _from_writing(text: pa.ChunkedArray, order: DateOrder | None) -> Times:
    parts = query(SPLIT, pa.table({"text": pc.replace_substring_regex(text, r"\pZ+", " ")}), clock=CLOCK)
    days = parts["day"].dictionary_encode().combine_chunks()
    midnights, ambiguous = _read_days(days.dictionary, order)
    at = days.indices.to_numpy()
    seconds = midnights[at] + parts["seconds"].cast(pa.float64()).to_numpy()
    times = Times.of(np.nan_to_num(seconds, nan=NO_TIME).astype(np.int64), False)
    times.is_instant[:] = parts["is_instant"].to_numpy()
    is_epoch = matches(text, EPOCH) & ~matches(text, COMPACT)
    times.seconds[is_epoch] = _from_epoch(pc.replace_substring(text.filter(is_epoch), ",", ".").cast(pa.float64()).to_numpy())
    times.is_instant |= is_epoch
    times.ambiguous = ambiguous[at]
    times.unreadable = (times.seconds == NO_TIME) & ~is_missing(text)
    return times


def _read_days(days: pa.Array, order: DateOrder | None) -> tuple[Floats, Bools]:
    """Return each date's midnight in seconds, or NaN, and which dates are ambiguous."""
    # A year of two digits comes last, as spreadsheets write it.
    days = pc.replace_substring_regex(days, r"^(\w{1,2} \w+|[A-Za-z]+ \d+) ([0-6]\d)$", r"\1 20\2")
    days = pc.if_else(matches(days, r"^\d{4} | \d{4}$"), days, None)
    dated = pa.table({"day": days})
    sql = "SELECT epoch(try_strptime(day, $forms)) AS midnight FROM cells"
    read = {}
    for name, forms in ORDERED.items():
        read[name] = query(sql, dated, forms=forms + DATES)["midnight"].to_numpy()
    by_day, by_month = read.values()
    only_day, only_month = np.isnan(by_month) & ~np.isnan(by_day), np.isnan(by_day) & ~np.isnan(by_month)
    if order is None and only_day.any() != only_month.any():
        order = "day-first" if only_day.any() else "month-first"
    if order is None:
        return by_day, only_day | only_month | (np.abs(by_day - by_month) > 0)
    return read[order], np.zeros(len(days), bool)
