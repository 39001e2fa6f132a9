"""Which column holds each field, and its values, checked."""

import time
from collections.abc import Container
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wherenext.arrays import Bools, Floats
from wherenext.config.reading import Field, Reading, option
from wherenext.data.clock import DAY
from wherenext.data.tables.limits import LONGEST_FIELD
from wherenext.data.tables.names import Names, candidates, key
from wherenext.data.tables.publishers import NESTED_FIELDS, flatten
from wherenext.data.tables.sheet import Sheet, listed
from wherenext.data.tables.times import Times, to_times
from wherenext.data.tables.values import Labels, matches, to_labels, to_numbers
from wherenext.data.visits import NO_TIME, NONE

EARLIEST_TIME = -2_208_988_800  # 1900
FAR_FUTURE = 366 * DAY
NUMBER_FIELDS = ("lat", "lon", "rating", "delivery_km", "weight")


class Fields:
    """A sheet seen as places or as visits."""

    def __init__(self, sheet: Sheet, usual: Names, reading: Reading) -> None:
        self.sheet, self.reading = sheet, reading
        self.options = {field: found for field in usual if (found := self._candidates(field, usual[field]))}
        """The columns that could hold each field."""
        self.used: dict[Field, str] = {}
        """The column that each field was read from."""
        self._converted: dict[Field, Any] = {}

    def __contains__(self, field: Field) -> bool:
        return field in self.options

    def among(self, names: Container[str]) -> list[Field]:
        """Return those of these fields that the sheet has."""
        return [field for field in self.options if field in names]

    def require(self, *fields: Field, why: str = "") -> None:
        for field in fields:
            if field not in self:
                raise self.sheet.error(
                    f'no column holds "{field}". {why}The columns are {listed(self.sheet.table.column_names)}.\n'
                    f"If one of them does, name it with {option('columns', {field: 'NAME'})}."
                )

    def column(self, field: Field) -> str:
        """Return the name of a field's column. Several may fit, as long as they say the same."""
        if field not in self.used:
            first, *others = self.options[field]
            if not all(self._agree(field, first, other) for other in others):
                raise self.sheet.error(
                    f'the columns {listed(self.options[field])} could each be "{field}", and they differ.\n'
                    f"Choose one, as in {option('columns', {field: first})}."
                )
            self.used[field] = first
            self.sheet.read.add(first)
        return self.used[field]

    def cells(self, field: Field) -> pa.ChunkedArray:
        cells = self.sheet.table[self.column(field)]
        if field != "geometry" and (pa.types.is_binary(cells.type) or pa.types.is_fixed_size_binary(cells.type)):
            try:
                cells = cells.cast(pa.binary()).cast(pa.string())
            except pa.ArrowInvalid:
                raise self.sheet.error(f'column "{self.column(field)}" holds raw bytes. Export it as text.') from None
        if field in NESTED_FIELDS:
            return flatten(field, cells)
        if pa.types.is_nested(cells.type):
            raise self.sheet.error(
                f'column "{self.column(field)}" must hold plain values, not lists or records.\n'
                f"Name another with {option('columns', {field: 'NAME'})}."
            )
        return cells

    def reject(self, bad: Bools, field: Field, rule: str, fix: str = "") -> None:
        self.sheet.reject(bad, self.column(field), rule, fix)

    def convert_together(self, fields: list[Field]) -> None:
        """Convert these fields' text side by side, on several cores. Their checks still come one by one, in order."""
        cells = [self.cells(field) for field in fields]
        with ThreadPoolExecutor() as pool:
            self._converted.update(zip(fields, pool.map(self._convert, fields, cells), strict=True))

    def ids(self, field: Field) -> Labels:
        """Return IDs that every row must have."""
        self.require(field)
        ids = self.labels(field)
        self.reject(ids.codes == NONE, field, "must have a value")
        return ids

    def labels(self, field: Field) -> Labels:
        cells = self.cells(field)
        if field.endswith("_id") and pa.types.is_floating(cells.type):
            exact = 2.0 ** (np.finfo(cells.to_numpy().dtype).nmant + 1)
            fix = "Stored as a float, so large an ID has lost its last digits. Load the column as text."
            self.reject(np.abs(cells.to_numpy()) >= exact, field, "must hold exact IDs", fix)
        labels: Labels = self._converted.pop(field, None) or self._convert(field, cells)
        too_long = labels.where(pc.binary_length(labels.values).to_numpy() > LONGEST_FIELD)
        self.reject(too_long, field, f"must keep to the limit of {LONGEST_FIELD >> 10} KiB a value")
        return labels

    def numbers(self, field: Field) -> Floats:
        cells = self.cells(field)
        numbers, unreadable = to_numbers(cells)
        self.reject(unreadable, field, "must hold numbers", "Write plain decimals, without units or thousands marks.")
        if field in ("weight", "delivery_km") and cells.type == pa.string() and (commas := matches(cells, ",")).any():
            grouped = matches(cells, r"^\s*[1-9]\d{0,2}[.,]\d{3}\s*$")
            # Any other decimal comma in the column settles 1,234, but then puts 1.234 in doubt.
            doubtful = grouped & (~commas if (commas & ~grouped).any() else commas)
            fix = "The mark could set off decimals or thousands. Write 1234 or 1.234 throughout."
            self.reject(doubtful, field, "must hold numbers that read one way", fix)
        return numbers

    def times(self) -> Times:
        name = self.column("time")
        times: Times = self._converted.pop("time", None) or self._convert("time", self.cells("time"))
        if times.ambiguous.any():
            raise self.sheet.error(
                f'the dates in column "{name}" could be day-first or month-first '
                f"({self.sheet.examples(np.flatnonzero(times.ambiguous), name)}).\n"
                f"Say which with --dates day-first or {option('dates', 'month-first')}."
            )
        fix = (
            "Write them as 2012-04-03T14:00:00-04:00, or as epoch seconds. "
            "A spreadsheet's day numbers, and zone names such as EST, are not read."
        )
        self.reject(times.unreadable, "time", "must hold dates with times", fix)
        far = (times.seconds > time.time() + FAR_FUTURE) | (
            (times.seconds < EARLIEST_TIME) & (times.seconds != NO_TIME)
        )
        fix = "A time far in the future or the past is often a placeholder, or in another unit."
        self.reject(far, "time", "must lie between 1900 and a year from now", fix)
        if "utc" in key(name) and "offset" not in key(name):
            times.is_instant[:] = True
        return times

    def _convert(self, field: Field, cells: pa.ChunkedArray) -> Any:
        if field == "time":
            return to_times(self._dated(cells), self.reading.dates)
        return to_labels(cells, self.sheet.is_csv, is_id=field.endswith("_id"))

    def _dated(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        """Return times of day joined to the table's date column, and any other times as they are."""
        dates = candidates("date visitdate orderdate day", self.sheet.table.column_names)
        if len(dates) != 1 or not matches(cells[:100].cast(pa.string()), r"^\s*\d\d?:\d\d").any():
            return cells
        days = pc.replace_substring_regex(self.sheet.table[dates[0]].cast(pa.string()), r"[T ]00:00:00(\.0+)?$", "")
        self.sheet.read.add(dates[0])
        return pc.binary_join_element_wise(days, cells.cast(pa.string()), " ")

    def _candidates(self, field: Field, usual: str) -> list[str]:
        columns, named = self.sheet.table.column_names, self.reading.named(field)
        if "" in named:
            return []
        chosen = [name for name in named if name in columns] or candidates(" ".join(map(key, named)), columns)
        claimed = {key(name) for other in self.reading.columns for name in self.reading.named(other)}
        return chosen[:1] or candidates(usual, (column for column in columns if key(column) not in claimed))

    def _agree(self, field: Field, first: str, second: str) -> bool:
        pair = [self.sheet.table[name] for name in (first, second)]
        if any(pa.types.is_nested(cells.type) for cells in pair) or field == "geometry":
            return bool(pair[0].equals(pair[1]))
        if field in NUMBER_FIELDS:
            return np.allclose(to_numbers(pair[0])[0], to_numbers(pair[1])[0], rtol=0, atol=1e-5, equal_nan=True)
        if field == "time":
            one, other = (to_times(cells, self.reading.dates) for cells in pair)
            return np.array_equal(one.seconds, other.seconds) and np.array_equal(one.is_instant, other.is_instant)
        left, right = (self._convert(field, cells).column() for cells in pair)
        return bool(left.equals(right))
