"""Parquet and GeoParquet, as one file or a folder of parts."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from wherenext.data.tables.frames import with_pandas_index
from wherenext.data.tables.limits import Bytes, check_unpacked
from wherenext.data.tables.text import for_arrow
from wherenext.errors import InputError

PART_SUFFIXES = ("", ".parquet", ".geoparquet", ".parq", ".pq")


def read_parquet(name: str, data: Bytes, row_groups: range | None = None) -> pa.Table:
    with open_parquet(name, data) as file:
        stored = sum(file.metadata.row_group(at).total_byte_size for at in range(file.num_row_groups))
        check_unpacked(name, len(data), max(stored, 8 * file.metadata.num_rows))
        table = file.read() if row_groups is None else file.read_row_groups(list(row_groups))
        first = sum(file.metadata.row_group(at).num_rows for at in range(row_groups.start if row_groups else 0))
        table = with_pandas_index(table, first, file.metadata.num_rows)
    geo = (table.schema.metadata or {}).get(b"geo")
    return _with_primary_geometry(name, table, geo) if geo else table


@contextmanager
def open_parquet(name: str, data: Bytes) -> Iterator[pq.ParquetFile]:
    if data[:4] != b"PAR1":
        raise InputError(f"{name}: this is not Parquet, the only format that is read in parts. Save it as Parquet.")
    try:
        yield pq.ParquetFile(for_arrow(name, data))
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{name}: this is not a whole Parquet file ({error}). Copy or export it again.") from None


def read_parts(folder: Path) -> pa.Table:
    parts = [
        with_folder_columns(read_parquet(str(path), path.read_bytes()), path.relative_to(folder))
        for path in parts_in(folder)
    ]
    try:
        return pa.concat_tables(parts, promote_options="permissive")
    except pa.ArrowException as error:
        raise InputError(f"{folder}: its parts have different types ({error}). Export them together.") from None


def parts_in(folder: Path) -> list[Path]:
    """Return the Parquet files under a folder, in order, without the hidden ones that their writers leave."""
    shown = (path for path in folder.rglob("*") if not any(step[0] in "._" for step in path.relative_to(folder).parts))
    if not (paths := sorted(path for path in shown if path.is_file() and path.suffix.lower() in PART_SUFFIXES)):
        raise InputError(f"{folder}: this folder holds no Parquet files. Name a file, or a folder of Parquet parts.")
    return paths


def with_folder_columns(part: pa.Table, relative_path: Path) -> pa.Table:
    """A subfolder such as `city=Paris` gives its rows that column, as text."""
    for column, equals, value in (unquote(step).partition("=") for step in relative_path.parts[:-1]):
        if equals and column not in part.column_names:
            part = part.append_column(column, pa.repeat(value.replace("__HIVE_DEFAULT_PARTITION__", ""), len(part)))
    return part


def _with_primary_geometry(name: str, table: pa.Table, metadata: bytes) -> pa.Table:
    geo = json.loads(metadata)
    primary = geo["primary_column"]
    crs = geo["columns"][primary].get("crs")
    if isinstance(crs, dict) and crs.get("type") == "ProjectedCRS":
        raise InputError(
            f'{name}: column "{primary}" is projected ({crs.get("name")}), but must be in degrees.\n'
            "Convert it to WGS 84, as GeoPandas does with to_crs(4326)."
        )
    table = table.select([column for column in table.column_names if column == primary or column not in geo["columns"]])
    return table.rename_columns(["geometry" if column == primary else column for column in table.column_names])
