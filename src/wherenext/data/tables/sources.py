"""Opening a file, a folder or a frame as one Arrow table."""

import os
from datetime import date
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa
import pyarrow.parquet as pq

from wherenext.config.reading import Reading
from wherenext.data.tables.delimited import read_delimited
from wherenext.data.tables.limits import check_unpacked
from wherenext.data.tables.sheet import Sheet
from wherenext.data.tables.text import to_utf8, unpack
from wherenext.errors import InputError

Source: TypeAlias = str | os.PathLike[str] | Any
"""The path of a file or of a folder of Parquet parts, or a pandas, Polars or Arrow table."""


def open_sheet(source: Source, role: str, reading: Reading) -> Sheet:
    """Return the source's rows. `role` names a table that has no file name."""
    if isinstance(source, str | os.PathLike):
        sheet = _open_path(Path(source).expanduser(), reading)
    else:
        sheet = Sheet(role, _from_frame(source, role))
    for at, column in enumerate(sheet.table.columns):
        sheet.table = sheet.table.set_column(at, sheet.table.column_names[at], _plain(column))
    sheet.skipping = reading.skip_bad_rows is not None
    if sheet.malformed is not None:
        rule = f"must have the {sheet.table.num_columns} fields of the header"
        sheet.reject(sheet.malformed, None, rule, "Put quotes around any value that holds the separator.")
    return sheet


def _open_path(path: Path, reading: Reading) -> Sheet:
    if not path.exists():
        raise InputError(f"{path}: there is no such file.")
    if path.is_dir() or path.suffix.lower() in (".parquet", ".geoparquet", ".pq"):
        return Sheet(str(path), _read_parquet(path))
    text = to_utf8(str(path), unpack(path), reading.encoding)
    if not text or text.isspace():
        raise InputError(f"{path}: the file is empty. Export it again.")
    return read_delimited(str(path), text, reading)


def _read_parquet(path: Path) -> pa.Table:
    try:
        return pq.read_table(path)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: this cannot be read as Parquet ({error}). Copy or export it again.") from None


def _from_frame(frame: Any, role: str) -> pa.Table:
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        frame = frame.reset_index(allow_duplicates=True) if any(frame.index.names) else frame
        return pa.table([_from_series(series) for _, series in frame.items()], [str(name) for name in frame.columns])
    try:
        return pa.Table.from_pylist(frame) if isinstance(frame, list) else pa.table(frame)
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"{role}: expected a path or a pandas, Polars or Arrow table, but got {type(frame).__name__} ({error})."
        ) from None


def _from_series(series: Any) -> pa.Array:
    """Convert one pandas column. One that mixes types, or times with and without zones, goes through text."""
    try:
        column = pa.array(series)
        if series.dtype != object or not pa.types.is_temporal(column.type):
            return column
    except (pa.ArrowException, OverflowError):
        pass
    return pa.array([None if gap else cell_text(cell) for cell, gap in zip(series, series.isna(), strict=True)], pa.string())


def cell_text(cell: Any) -> str:
    """Return a typed cell as its owner would write it: 7.0 is 7, and a date is ISO."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, date) else "" if cell is None else str(cell)


def _plain(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return a column with Arrow's several kinds of text as one."""
    if pa.types.is_dictionary(column.type):
        column = pa.chunked_array([_plain(chunk.dictionary).take(chunk.indices) for chunk in column.chunks] or [pa.array([], pa.string())])
    return column.cast(pa.string()) if column.type in (pa.large_string(), pa.string_view(), pa.null()) else column
