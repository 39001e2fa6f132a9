"""From the rows of a sheet to checked visits in canonical order."""

from typing import Any

import numpy as np
import pyarrow.compute as pc

from wherenext.arrays import Ints
from wherenext.data.clock import to_instant, to_local
from wherenext.data.places import Places
from wherenext.data.tables.coordinates import read_coordinates
from wherenext.data.tables.fields import Fields
from wherenext.data.tables.times import Times
from wherenext.data.visits import NO_TIME, NONE, Visits


def build_visits(fields: Fields, places: Places) -> tuple[Visits, Ints]:
    """Return the visits, and the sheet's row for each."""
    fields.require("place_id")
    ids = fields.labels("place_id")
    fields.reject(ids.codes == NONE, "place_id", "must have a value")
    place = np.append(pc.index_in(ids.values, places.table["place_id"].combine_chunks()).fill_null(NONE), NONE)[ids.codes]
    fields.reject(place == NONE, "place_id", "must name known places")
    columns: dict[str, Any] = {"place": place}
    if "time" in fields:
        columns["time"], columns["local"] = _instants_and_local(fields.times(), place, places)
    if "weight" in fields:
        columns["weight"] = np.nan_to_num(fields.numbers("weight"), nan=1)
    if "query" in fields and "lat" in fields:
        columns["lat"], columns["lon"] = read_coordinates(fields, required=False)
    rows = np.flatnonzero(fields.sheet.kept)
    columns = {name: column[rows] for name, column in columns.items()}
    for field, name, plural in ("user_id", "user", "users"), ("query", "query", "queries"), ("search_id", "search", "searches"):
        if field in fields:
            labels = fields.labels(field).take(rows)
            columns[name], columns[plural] = labels.codes, labels.values.to_pylist()
    visits = Visits.of(**columns)
    order = visits.canonical_order()
    return visits.take(order), rows[order]


def _instants_and_local(times: Times, place: Ints, places: Places) -> tuple[Ints, Ints]:
    zones, names = places.zones
    instants = times.seconds.copy()
    known = instants != NO_TIME
    on_the_wall = known & ~times.is_instant
    instants[on_the_wall] = to_instant(instants[on_the_wall], zones[place[on_the_wall]], names)
    local = instants.copy()
    local[known] = to_local(instants[known], zones[place[known]], names)
    return instants, local
