"""A table as it was found, and the account of its bad rows."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wherenext.arrays import Bools, Ints
from wherenext.config.reading import option
from wherenext.errors import MOST_FAULTS_SHOWN, InputError

LONGEST_EXAMPLE = 60
MOST_NAMES_SHOWN = 20


class NoRowsLeftError(InputError):
    """Every row was empty or set aside. That ends a reading, but not a job of which the sheet is one part."""


@dataclass(eq=False)
class Sheet:
    """Rows stay where they are until the end, so that every message can give their numbers in the user's file."""

    name: str
    table: pa.Table
    first_row: int = 1
    """The number that an editor or a spreadsheet shows for the table's first row."""
    is_csv: bool = False
    malformed: tuple[Bools, str, str] | None = None
    """The rows that could not be split into the table's columns, the rule that they break, and the fix."""
    read: set[str] = field(default_factory=set)
    """The columns that some field has been read from."""
    skipping: bool = False
    skipped: list[tuple[Ints, str]] = field(default_factory=list)
    """The rows that were set aside, with the reason."""

    def __post_init__(self) -> None:
        seen: Counter[str] = Counter()
        names = []
        for name in (name.strip() for name in self.table.column_names):
            names.append(f"{name}.{seen[name]}" if seen[name] else name)
            seen[name] += 1
        self.table = pa.table([_plain(column) for column in self.table.columns], names)

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def kept(self) -> Bools:
        """The rows that no check has found empty or bad so far."""
        return np.ones(len(self), bool)

    def error(self, message: str) -> InputError:
        return InputError(f"{self.name}: {message}")

    def reject(self, bad: Bools, column: str | None, rule: str, fix: str = "") -> None:
        """Stop at the rows that break a rule ("must ..."), or set them aside. Wholly empty rows just go."""
        if not bad.any():
            return
        rows = np.flatnonzero(bad & self.kept)
        self.kept[rows] = False
        rows = rows[~self._are_empty(rows)]
        if not len(rows):
            if self.kept.any():
                return
            raise NoRowsLeftError(f"{self.name}: the table has no rows.")
        reason = f'column "{column}" {rule}' if column else f"each row {rule}"
        if self.skipping:
            self.skipped.append((rows, reason))
            if self.kept.any():
                return
        count = "1 row does" if len(rows) == 1 else f"{len(rows):,} rows do"
        way_out = f"To go on without such rows, add {option('skip_bad_rows', 'FILE.csv')}." if self.kept.any() else ""
        fault = f"{reason}, but {count} not ({self.examples(rows, column)})."
        message = "\n".join(filter(None, (f"{self.name}: {fault}", fix, way_out)))
        raise NoRowsLeftError(message) if self.skipping else InputError(message)

    def examples(self, rows: Ints, column: str | None) -> str:
        shown = []
        for row in rows[:MOST_FAULTS_SHOWN].tolist():
            cells = self.table.select([column]) if column else self.table
            values = (value for value in cells.slice(row, 1).to_pylist()[0].values() if value is not None)
            shown.append(f"row {row + self.first_row}: {brief(' | '.join(map(str, values)))}")
        return "; ".join(shown)

    def release(self) -> None:
        """Free the cells, which are most of the memory, once no check or report can need them."""
        if not self.skipped:
            self.table = self.table.schema.empty_table()
            pa.default_memory_pool().release_unused()

    def skipped_rows(self) -> list[dict[str, Any]]:
        """Return each row that was set aside, with its number, its reason and its values as JSON."""
        found = [
            {
                "file": self.name,
                "row": row + self.first_row,
                "reason": reason,
                "values": json.dumps(values, default=str, ensure_ascii=False),
            }
            for rows, reason in self.skipped
            for row, values in zip(rows.tolist(), self._cells(rows).to_pylist(), strict=True)
        ]
        return sorted(found, key=lambda entry: entry["row"])

    def _cells(self, rows: Ints) -> pa.Table:
        chosen = np.zeros(len(self), bool)
        chosen[rows] = True
        return self.table.filter(chosen)

    def _are_empty(self, rows: Ints) -> Bools:
        empty = np.ones(len(rows), bool)
        for column in self._cells(rows).columns:
            blank = (
                pc.equal(pc.utf8_trim_whitespace(column), "")
                if column.type == pa.string()
                else column.is_null(nan_is_null=True)
            )
            empty &= blank.fill_null(True).to_numpy()
        return empty


def brief(value: str) -> str:
    """Return a user's value fit for a message: short, on one line, and without terminal codes."""
    shown = "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in value[:LONGEST_EXAMPLE])
    return (shown + "..." * (len(value) > LONGEST_EXAMPLE)).strip() or "empty"


def listed(names: Iterable[str]) -> str:
    quoted = [f'"{brief(name)}"' for name in islice(names, MOST_NAMES_SHOWN + 1)]
    return ", ".join(quoted[:MOST_NAMES_SHOWN]) + ", ..." * (len(quoted) > MOST_NAMES_SHOWN)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return a column with Arrow's several ways to store text and bytes as one each."""
    if isinstance(column.type, pa.BaseExtensionType):
        is_uuid = column.type.extension_name == "arrow.uuid"
        column = pa.chunked_array([chunk.storage for chunk in column.chunks], column.type.storage_type)
        if is_uuid:
            return pa.chunked_array([[cell and str(UUID(bytes=cell)) for cell in column.to_pylist()]], pa.string())
    if pa.types.is_dictionary(column.type) and column.num_chunks:
        return pa.chunked_array([_plain(chunk.dictionary).take(chunk.indices) for chunk in column.chunks])
    if column.type in (pa.large_string(), pa.string_view(), pa.null()):
        return column.cast(pa.string())
    return column.cast(pa.binary()) if column.type in (pa.large_binary(), pa.binary_view()) else column
