"""From the rows of a sheet to checked visits in canonical order."""

from typing import Any

import numpy as np

from wherenext.arrays import Floats, Ints
from wherenext.config.reading import Field
from wherenext.data.clock import to_instant, to_local
from wherenext.data.places import Places
from wherenext.data.tables.coordinates import read_coordinates
from wherenext.data.tables.fields import Fields
from wherenext.data.tables.names import key
from wherenext.data.tables.times import Times
from wherenext.data.tables.values import Labels
from wherenext.data.visits import NO_TIME, NONE, Visits

LABELS: dict[Field, tuple[str, str]] = {
    "user_id": ("user", "users"),
    "query": ("query", "queries"),
    "search_id": ("search", "searches"),
}
MOST_WEIGHT = 1e9
SAME_SPOT_DEGREES = 1e-5


def build_visits(fields: Fields, places: Places) -> tuple[Visits, Ints]:
    """Return the visits, and the sheet's row for each."""
    fields.require("place_id")
    if "query" not in fields:
        fields.require("user_id", "time", why='Visits need "user_id" and "time", or a "query". ')
    place = _read_places(fields, places)
    labels = {field: fields.labels(field) for field in LABELS if field in fields}
    times = fields.times() if "time" in fields else None
    _check_complete(fields, labels, times)
    columns: dict[str, Any] = {"place": place, **_read_location(fields, places, place)}
    if "weight" in fields:
        weight = np.nan_to_num(fields.numbers("weight"), nan=1).clip(max=2 * MOST_WEIGHT).astype(np.float32)
        fields.reject((weight <= 0) | (weight > MOST_WEIGHT), "weight", "must hold positive numbers, up to a billion")
        columns["weight"] = weight

    rows = np.flatnonzero(fields.sheet.kept)
    if times is not None:
        columns["time"] = _instants(times, rows, place, places)
    if "user_id" in labels and "time" in columns:
        rows = rows[_by_user_and_time(labels["user_id"].codes[rows], columns["time"][rows])]
    columns = {name: column[rows] for name, column in columns.items()}
    for field, found in labels.items():
        used = found.take(rows)
        columns |= zip(LABELS[field], (used.codes, used.values.to_pylist()), strict=True)
    if "time" in columns:
        columns["local"] = _local(columns["time"], columns["place"], places)
    visits = Visits.of(**columns)
    _break_ties(visits, rows, is_sorted="user_id" in labels and "time" in columns)
    return visits, rows


def _read_places(fields: Fields, places: Places) -> Ints:
    place = fields.ids("place_id").find_in(places.table["place_id"])
    fix = (
        f'IDs are text, so "007", "7" and "7.0" differ; those of the places look like "{places.table["place_id"][0]}".'
    )
    fields.reject(place == NONE, "place_id", "must name known places", fix)
    return place


def _check_complete(fields: Fields, labels: dict[Field, Labels], times: Times | None) -> None:
    """A row is a user's visit, which needs a time, or a search, or both."""
    has_user, has_query = (
        labels[field].codes != NONE if field in labels else np.zeros(len(fields.sheet), bool)
        for field in list(LABELS)[:2]
    )
    fields.reject(~has_user & ~has_query, "user_id" if "user_id" in fields else "query", "must have a value")
    if times is not None:
        fields.reject(has_user & (times.seconds == NO_TIME), "time", "must have a value")
    elif has_user.any():
        fields.require("time", why="A user's visits need times; to leave the users out, add --column user_id=. ")


def _read_location(fields: Fields, places: Places, place: Ints) -> dict[str, Floats]:
    """Return where the user stood. A check-in file gives the place's own location, which would leak the answer."""
    if "lat" not in fields and "lon" not in fields:
        return {}
    if "query" not in fields and not any("user" in key(name) for name in fields.options.get("lat", [])):
        return {}
    lat, lon = read_coordinates(fields, required=False)
    rows = np.flatnonzero(fields.sheet.kept & ~np.isnan(lat))
    apart = np.abs(lat[rows] - places.lat[place[rows]]) + np.abs(lon[rows] - places.lon[place[rows]])
    if len(rows) and (apart < SAME_SPOT_DEGREES).all():
        fields.sheet.read -= {fields.used.pop("lat"), fields.used.pop("lon")}
        return {}
    return {"lat": lat, "lon": lon}


def _instants(times: Times, kept: Ints, place: Ints, places: Places) -> Ints:
    if not times.is_instant.all():
        zones, names = places.zones
        rows = kept[~times.is_instant[kept] & (times.seconds[kept] != NO_TIME)]
        times.seconds[rows] = to_instant(times.seconds[rows], zones[place[rows]], names)
    return times.seconds


def _local(instants: Ints, place: Ints, places: Places) -> Ints:
    zones, names = places.zones
    missing = instants == NO_TIME
    if not missing.any():
        return to_local(instants, zones[place], names)
    return np.where(missing, NO_TIME, to_local(np.where(missing, 0, instants), zones[place], names))


def _by_user_and_time(user: Ints, time: Ints) -> Ints:
    """Return `np.lexsort((time, user))`, ten times as fast: a key with its row number in the low bits sorts in place."""
    bits = len(user).bit_length()
    earliest = time.min(initial=time.max(), where=time != NO_TIME)

    def order_of(keys: Ints) -> Ints:
        packed = keys.astype(np.int64, copy=False) << bits
        packed |= np.arange(len(keys))
        packed.sort()
        packed &= (1 << bits) - 1
        return packed

    by_time = order_of(np.maximum(time - earliest, -1))
    return by_time[order_of(user[by_time])]


def _break_ties(visits: Visits, rows: Ints, is_sorted: bool) -> None:
    """Put the visits that share a user and a time in canonical order, in place, and `rows` with them."""
    as_before = (visits.user[1:] == visits.user[:-1]) & (visits.time[1:] == visits.time[:-1])
    tied = np.flatnonzero(np.append(as_before, False) | np.append(False, as_before) | (not is_sorted))
    moved = tied[visits.take(tied).canonical_order()]
    for column in rows, *visits.columns.values():
        column[tied] = column[moved]
