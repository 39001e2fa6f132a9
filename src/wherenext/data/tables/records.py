"""JSON Lines, JSON arrays and GeoJSON. Every value comes out as text, so that no ID or time is retyped."""

import json
import re

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wherenext.data.tables.limits import check_columns, check_lines
from wherenext.data.tables.sheet import Sheet
from wherenext.data.tables.sql import query
from wherenext.errors import InputError

STARTS_LIKE_JSON = re.compile(rb'\s*(\{\s*"|\[\s*[{\]])')
OBJECT_THEN_MORE_LINES = re.compile(rb"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\S")

OBJECTS = "SELECT if(json_valid(line) AND starts_with(line, '{'), line, NULL) AS line FROM cells"
KEYS = "SELECT DISTINCT unnest(json_keys(line, $under)) AS key FROM cells ORDER BY key"
# pandas writes 7 as 7.0 in a column with a gap.
VALUES = r"""
SELECT list_transform(
    json_extract(line, $paths), lambda cell: if(ends_with(cell, '.0'), left(cell, -2), cell ->> '$')
) AS row FROM cells
"""


def read_records(name: str, text: bytes) -> Sheet:
    if OBJECT_THEN_MORE_LINES.match(text):
        check_lines(name, text)
        lines = pc.utf8_trim_whitespace(pa.array(text.splitlines(), pa.large_string()))
    else:
        lines = pa.array(map(json.dumps, _records_of_document(name, text)), pa.large_string())
    objects = query(OBJECTS, pa.table({"line": lines}))
    paths = _paths(objects, "")
    if {"geometry", "properties"} <= paths.keys():
        paths = {key: paths[key] for key in ("id", "geometry") if key in paths} | _paths(objects, "/properties")
    check_columns(name, len(paths))
    columns = {}
    if paths:
        rows = query(VALUES, objects, paths=list(paths.values()))["row"]
        columns = {key: pc.list_element(rows, at) for at, key in enumerate(paths)}
    malformed = objects["line"].is_null().to_numpy() & np.array(pc.not_equal(lines, ""))
    if malformed.any():
        columns["(line)"] = pc.if_else(malformed, lines, None)
    return Sheet(name, pa.table(columns), malformed=(malformed, "must be one whole JSON object", ""))


def _records_of_document(name: str, text: bytes) -> list[object]:
    """Return the records of an array, of a FeatureCollection, or of an object around one array."""
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name}: this is neither JSON nor one JSON object a line ({error}).") from None
    if isinstance(document, list):
        return document
    values = document.values() if isinstance(document, dict) else []
    arrays = [value for value in values if isinstance(value, list) and value and isinstance(value[0], dict)]
    return arrays[0] if len(arrays) == 1 else [document]


def _paths(objects: pa.Table, under: str) -> dict[str, str]:
    """Return a JSON pointer for each key that any record has."""
    keys = query(KEYS, objects, under=under or "$")["key"].to_pylist()
    return {key: f"{under}/{key.replace('~', '~0').replace('/', '~1')}" for key in keys}
