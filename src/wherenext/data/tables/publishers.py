"""What the publishers of the field's data sets do in their own way. Their column names are in `names`."""

import json
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wherenext.config.reading import Field
from wherenext.data.clock import WEEKDAYS
from wherenext.data.tables.sql import query
from wherenext.data.tables.values import matches


@dataclass(frozen=True)
class Layout:
    """A published file without a header, known by the shape of its first line."""

    first_line: bytes
    header: list[str]
    encoding: str | None = None


TSMC2014 = Layout(
    rb"\d+\t[0-9a-f]{24}\t[0-9a-f]{24}\t[^\t]*\t[-\d.]+\t[-\d.]+\t-?\d+\t\w{3} \w{3} \d\d ",
    [
        "userId",
        "venueId",
        "venueCategoryId",
        "venueCategory",
        "latitude",
        "longitude",
        "timezoneOffset",
        "utcTimestamp",
    ],
    "latin-1",
)
SNAP = Layout(
    rb"\d+\t\d{4}-\d\d-\d\dT[\d:]{8}Z\t[-\d.]+\t[-\d.]+\t\w+\r?\n", ["user", "time", "lat", "lon", "location_id"]
)

MOVING_VENUES = {"venuecategoryid", "poicatid", "poicategoryid"}
"""Columns that mark Foursquare's check-ins, whose venues include ferries and food trucks."""

GOWALLA_CATEGORY = re.compile(r"""'name': (['"])(.*?)\1\}""")
# Where Overture's records keep the value of each field.
PATHS: dict[Field, list[str | int]] = {
    "name": ["primary"],
    "category": ["primary"],
    "brand": ["names", "primary"],
    "address": [0, "freeform"],
    "city": [0, "locality"],
}
NESTED_FIELDS = (*PATHS, "opening_hours")


def layout_of(data: bytes) -> Layout | None:
    return next((layout for layout in (TSMC2014, SNAP) if re.match(layout.first_line, data)), None)


def flatten(field: Field, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Return a field's plain text from cells that may be lists or records, or the JSON of them."""
    if pa.types.is_nested(cells.type):
        cells = query("SELECT to_json(cell)::VARCHAR AS cell FROM cells", pa.table({"cell": cells}))["cell"]
    if cells.type != pa.string():
        return cells
    encoded = cells.dictionary_encode().combine_chunks()
    is_nested = matches(encoded.dictionary, r"^\s*[\[{]")
    if not np.any(is_nested):
        return cells
    plain = pa.array([_plain(field, value) for value in encoded.dictionary.filter(is_nested).to_pylist()], pa.string())
    return pa.chunked_array([pc.replace_with_mask(encoded.dictionary, is_nested, plain).take(encoded.indices)])


def _plain(field: Field, text: str) -> str | None:
    try:
        value: Any = json.loads(text)
    except (ValueError, RecursionError):
        return "; ".join(name for _, name in GOWALLA_CATEGORY.findall(text)) or text
    if isinstance(value, list) and all(isinstance(label, str) for label in value):
        return "; ".join(value)
    if field == "opening_hours":
        return _yelp_hours(value) if isinstance(value, dict) and value.keys() <= set(WEEKDAYS) else text
    try:
        for step in PATHS[field]:
            value = value[step]
    except (KeyError, IndexError, TypeError):
        return None
    return None if value is None else str(value)


def _yelp_hours(week: dict[str, Any]) -> str:
    """Return {"Monday": "8:0-2:30"} as OpenStreetMap writes it: "Mo 08:00-02:30"."""
    days = [(day[:2], re.sub(r"\b\d\b", r"0\g<0>", str(week[day]))) for day in WEEKDAYS if week.get(day)]
    # Yelp does not say whether 0:0-0:0 is always or never. As always, it hides no place.
    # Commas, since a rule after a semicolon would cancel the hours that the day before ran past midnight.
    return ", ".join(f"{day} {hours.replace('00:00-00:00', '00:00-24:00')}" for day, hours in days)
