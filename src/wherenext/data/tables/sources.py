"""Opening a file, a folder or a frame as one Arrow table."""

import os
import re
from pathlib import Path
from typing import Any, TypeAlias

import pyarrow as pa

from wherenext.config.reading import Reading
from wherenext.data.tables.delimited import read_delimited
from wherenext.data.tables.parquet import read_parquet, read_parts
from wherenext.data.tables.publishers import layout_of
from wherenext.data.tables.records import STARTS_LIKE_JSON, read_records
from wherenext.data.tables.sheet import Sheet
from wherenext.data.tables.text import load, to_utf8
from wherenext.data.tables.values import cell_text
from wherenext.errors import InputError

Source: TypeAlias = str | os.PathLike[str] | Any
"""The path of a file or of a folder of Parquet parts, or a pandas, Polars or Arrow table."""


def open_sheet(source: Source, role: str, reading: Reading) -> Sheet:
    """Return the source's rows. `role` is "places" or "visits", and names a table that has no file name."""
    if isinstance(source, str | os.PathLike):
        sheet = _open_path(Path(source).expanduser(), role, reading)
    else:
        sheet = Sheet(role, _from_frame(source, role))
    if not len(sheet):
        raise sheet.error("the table has no rows.")
    sheet.skipping = reading.skip_bad_rows is not None
    if sheet.malformed:
        rows, rule, fix = sheet.malformed
        sheet.reject(rows, None, rule, fix)
    return sheet


def _open_path(path: Path, role: str, reading: Reading) -> Sheet:
    name = str(path)
    if not path.exists():
        raise InputError(f"{name}: there is no such file.")
    if path.is_dir():
        return Sheet(name, read_parts(path))
    if path.suffix.lower() in (".xls", ".ods", ".numbers", ".shp", ".gpkg", ".pbf", ".pkl", ".bz2", ".xz", ".zst"):
        raise InputError(f"{name}: {path.suffix} files are not read. Save it as CSV, xlsx, Parquet or GeoJSON.")
    data = load(path)
    if data[:4] == b"PAR1":
        return Sheet(name, read_parquet(name, data))
    if data[:4] == b"PK\x03\x04":
        from wherenext.data.tables.workbook import read_workbook  # openpyxl is slow to import.

        return read_workbook(name, data[:], role, reading)
    layout = layout_of(data[:1000])
    text = to_utf8(name, data, reading.encoding or (layout.encoding if layout else None))
    if not re.search(rb"\S", text):
        raise InputError(f"{name}: the file is empty. Export it again.")
    if STARTS_LIKE_JSON.match(text) or ".json" in name[-12:].lower():
        return read_records(name, text[:])
    return read_delimited(name, text, reading, layout.header if layout else None)


def _from_frame(frame: Any, role: str) -> pa.Table:
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        frame = frame.reset_index(allow_duplicates=True) if any(frame.index.names) else frame
        return pa.table([_from_series(series) for _, series in frame.items()], [str(name) for name in frame.columns])
    try:
        return pa.Table.from_struct_array(pa.array(frame)) if isinstance(frame, list) else pa.table(frame)
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"{role}: expected a path or a pandas, Polars or Arrow table, but got {type(frame).__name__} ({error})."
        ) from None


def _from_series(series: Any) -> pa.Array:
    """Convert one pandas column. One that mixes types, or times with and without zones, goes through text."""
    try:
        column = pa.array(series)
        if series.dtype != object or pa.types.is_nested(column.type) or column.type in (pa.string(), pa.binary()):
            return column
    except (pa.ArrowException, OverflowError, TypeError):
        pass
    cells = [None if gap else cell_text(cell) for cell, gap in zip(series, series.isna(), strict=True)]
    return pa.array(cells, pa.string())
