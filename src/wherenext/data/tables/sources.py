"""Opening a file, a folder or a frame as one Arrow table."""

import os
import re
from pathlib import Path
from typing import Any, TypeAlias

from wherenext.config.reading import Reading
from wherenext.data.tables.delimited import read_delimited
from wherenext.data.tables.frames import from_frame
from wherenext.data.tables.parquet import read_parquet, read_parts
from wherenext.data.tables.publishers import layout_of
from wherenext.data.tables.records import STARTS_LIKE_JSON, read_records
from wherenext.data.tables.sheet import Sheet
from wherenext.data.tables.text import load, to_utf8
from wherenext.errors import InputError

Source: TypeAlias = str | os.PathLike[str] | Any
"""The path of a file or of a folder of Parquet parts, or a pandas, Polars or Arrow table."""


def open_sheet(source: Source, role: str, reading: Reading) -> Sheet:
    """Return the source's rows. `role` is "places" or "visits", and names a table that has no file name."""
    if isinstance(source, str | os.PathLike):
        sheet = _open_path(Path(source).expanduser(), role, reading)
    else:
        sheet = Sheet(role, from_frame(source, f"{role}: expected a path or a pandas, Polars or Arrow table"))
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
