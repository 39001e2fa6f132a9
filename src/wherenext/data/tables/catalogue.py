"""From the rows of a sheet to one checked row for each place."""

import numpy as np
import pyarrow as pa

from wherenext.arrays import Ints
from wherenext.data.clock import zones_at
from wherenext.data.places import NUMBER_COLUMNS, SCHEMA, TEXT_COLUMNS, Places
from wherenext.data.tables.coordinates import read_coordinates
from wherenext.data.tables.fields import Fields
from wherenext.data.visits import NONE


def build_places(fields: Fields) -> tuple[Places, Ints]:
    """Return the places, and the row of each in the order in which the sheet first names them."""
    fields.require("place_id")
    ids = fields.labels("place_id")
    fields.reject(ids.codes == NONE, "place_id", "must have a value")
    lat, lon = read_coordinates(fields, required=True)
    columns = {"place_id": ids.column(), "lat": pa.array(lat), "lon": pa.array(lon)}
    columns |= {name: fields.labels(name).column() for name in TEXT_COLUMNS if name in fields}
    columns |= {name: pa.array(fields.numbers(name), from_pandas=True) for name in NUMBER_COLUMNS if name in fields}
    rows = np.flatnonzero(fields.sheet.kept)
    first = rows[np.unique(ids.codes[rows], return_index=True)[1]]
    columns = {name: column.take(first) for name, column in columns.items()}
    columns |= {"zone": pa.array(zones_at(lat[first], lon[first])), "closed": pa.array(np.zeros(len(first), bool))}
    table = pa.table([columns.get(c.name, pa.nulls(len(first), c.type)) for c in SCHEMA], schema=SCHEMA)
    return Places(table), np.argsort(first)
