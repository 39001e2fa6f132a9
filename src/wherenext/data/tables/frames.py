"""A pandas, Polars or Arrow table as Arrow. A named pandas index counts as a column."""

from typing import Any

import numpy as np
import pyarrow as pa

from wherenext.data.tables.cells import cell_text
from wherenext.errors import InputError


def from_frame(frame: Any, expected: str) -> pa.Table:
    """`expected` begins the message for something that is no table."""
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        named = [name for name in frame.index.names if name is not None and name not in frame.columns]
        frame = frame.reset_index(named) if named else frame
        return pa.table([_from_series(series) for _, series in frame.items()], [str(name) for name in frame.columns])
    try:
        table = pa.Table.from_struct_array(pa.array(frame)) if isinstance(frame, list) else pa.table(frame)
    except (TypeError, ValueError, AttributeError) as error:
        fix = "call .collect() on it first" if hasattr(frame, "collect") else error
        raise InputError(f"{expected}, but got {type(frame).__name__} ({fix}).") from None
    return with_pandas_index(table, 0, len(table))


def with_pandas_index(table: pa.Table, first: int, total: int) -> pa.Table:
    """Return the table, which starts at row `first` of `total`, with a named index as a column and no unnamed one."""
    for index in (table.schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, str):
            if index.startswith("__index_level_") and index in table.column_names:
                table = table.drop_columns(index)
        # Evenly spaced whole numbers are stored only as a range, which no longer holds if rows were cut since.
        elif index["name"] is not None and str(index["name"]) not in table.column_names:
            start, step = index["start"], index["step"]
            if len(range(start, index["stop"], step)) == total:
                table = table.append_column(str(index["name"]), [start + step * np.arange(first, first + len(table))])
    return table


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
