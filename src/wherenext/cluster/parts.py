"""A Parquet file, or a folder of them, as runs of rows that any worker can read by itself."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from wherenext.arrays import offsets
from wherenext.data.tables.parquet import open_parquet, parts_in, read_parquet, with_folder_columns
from wherenext.data.tables.sheet import Sheet
from wherenext.data.tables.text import load
from wherenext.errors import InputError

ROWS_PER_PART = 10_000


@dataclass(frozen=True)
class Part:
    path: Path
    within: Path
    """The path from the folder that was given, whose steps may hold columns."""
    rows: range
    """Of the file."""
    row_groups: range
    """Those that hold these rows."""
    rows_before: int
    """The rows of the first of those groups that belong to earlier parts."""

    def __str__(self) -> str:
        return f"{self.path}, rows {self.rows.start + 1:,} to {self.rows.stop:,}"


def split(source: Path, rows_per_part: int) -> list[Part]:
    """Return the parts in the order of the files' names and of their rows."""
    if rows_per_part < 1:
        raise InputError(f"A part needs at least one row, not {rows_per_part}.")
    if not source.exists():
        raise InputError(f"{source}: there is no such file.")
    parts = []
    for path in parts_in(source) if source.is_dir() else [source]:
        with open_parquet(str(path), load(path)) as file:
            starts = offsets(np.array([file.metadata.row_group(at).num_rows for at in range(file.num_row_groups)], int))
        for start in range(0, starts[-1], rows_per_part):
            rows = range(start, starts[-1])[:rows_per_part]
            first, last = (np.searchsorted(starts, [rows[0], rows[-1]], "right") - 1).tolist()
            parts.append(Part(path, path.relative_to(source), rows, range(first, last + 1), start - int(starts[first])))
    if not parts:
        raise InputError(f"{source}: the table has no rows.")
    return parts


class PartReader:
    """Keeps the last row groups that it read: Parquet is read by the group, and one often holds a hundred parts."""

    def __init__(self) -> None:
        self._held: tuple[Path, range] | None = None
        self._table = pa.table({})

    def read(self, part: Part) -> Sheet:
        if self._held != (part.path, part.row_groups):
            self._table = read_parquet(str(part.path), load(part.path), part.row_groups)
            self._held = part.path, part.row_groups
        table = with_folder_columns(self._table.slice(part.rows_before, len(part.rows)), part.within)
        return Sheet(str(part.path), table, first_row=part.rows.start + 1)
