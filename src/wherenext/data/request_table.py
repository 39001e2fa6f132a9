"""A table of requests, one a row."""

from datetime import UTC
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import ValidationError

from wherenext.data.histories import Histories
from wherenext.data.request import Request, explain_request, keys_for
from wherenext.data.tables.frames import from_frame
from wherenext.errors import InputError


class Rows(NamedTuple):
    requests: list[Request]
    """The rows that are accepted."""
    histories: Histories
    """Theirs. A request whose visits are only here has an empty `history`."""
    errors: list[str | None]
    """For every row, what is wrong with it."""


def as_request_table(source: Any) -> pa.Table:
    """Return a pandas, Polars or Arrow table as Arrow, if every column is a key of a request."""
    table = from_frame(source, "The requests must be a pandas, Polars or Arrow table")
    names, keys = table.column_names, list(Request.model_fields)
    if unknown := [f'"{name}" ({keys_for(name, keys)})' for name in names if name not in keys]:
        raise InputError(f"Unknown columns of requests: {', '.join(unknown)}.")
    if getattr(source, "shape", table.shape)[0] and not 0 < len(set(names)) == len(names):
        raise InputError("A table of requests needs at least one column, and no two of one name.")
    for name in {"history", "categories", "include", "exclude"}.intersection(names if hasattr(source, "iloc") else ()):
        if table[name].type == pa.string() and any(isinstance(cell, list) for cell in source[name]):
            raise InputError(f'Column "{name}" of the requests mixes types. Make each cell a list, all of one type.')
    return table


def read_rows(table: pa.Table) -> Rows:
    """Check each row as a `Request`. A null or NaN is an absent key."""
    if "history" in table.column_names and (typed := Histories.of_column(table["history"])):
        given = [() if is_given else None for is_given in table["history"].is_valid().to_pylist()]
        requests, errors = _checked(_columns(table.drop_columns("history")) | {"history": given})
        if not any(errors):
            return Rows(requests, typed, errors)
    columns = _columns(table)
    if "history" in columns:
        columns["history"] = [
            list(map(_without_nulls, each)) if isinstance(each, list) else each for each in columns["history"]
        ]
    requests, errors = _checked(columns)
    return Rows(requests, Histories.of(requests), errors)


def _columns(table: pa.Table) -> dict[str, list[Any]]:
    return {name: _values(table[name], name) for name in table.column_names}


def _values(column: pa.ChunkedArray, name: str) -> list[Any]:
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    try:
        if not pa.types.is_timestamp(column.type):
            return list(column.to_pylist())
        # Arrow would look the zone up for every row.
        moments, zone = column.cast(pa.timestamp("us"), safe=False).to_pylist(), UTC if column.type.tz else None
    except (OverflowError, ValueError) as error:
        raise InputError(f'Column "{name}" of the requests holds a value that cannot be read: {error}.') from None
    return [moment and moment.replace(tzinfo=zone) for moment in moments]


def _checked(columns: dict[str, list[Any]]) -> tuple[list[Request], list[str | None]]:
    requests: list[Request] = []
    errors: list[str | None] = []
    for row in zip(*columns.values(), strict=True):
        try:
            given = {key: value for key, value in zip(columns, row, strict=True) if value is not None}
            requests.append(Request.model_validate(given))
            errors.append(None)
        except ValidationError as error:
            errors.append(f"Bad request: {explain_request(error)}")
    return requests, errors


def _without_nulls(visit: Any) -> Any:
    return {key: value for key, value in visit.items() if value is not None} if isinstance(visit, dict) else visit
