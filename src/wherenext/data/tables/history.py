"""From the rows of a sheet to checked visits in canonical order."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from wherenext.arrays import Bools, Floats, Ints, ties
from wherenext.config.reading import Field, option
from wherenext.data.clock import to_instant, to_local
from wherenext.data.places import Places
from wherenext.data.tables.coordinates import read_coordinates
from wherenext.data.tables.fields import Fields
from wherenext.data.tables.names import key
from wherenext.data.tables.times import Times
from wherenext.data.tables.values import Labels
from wherenext.data.visits import NAMES, NO_TIME, NONE, Visits

LABELS: dict[Field, str] = {"user_id": "user", "query": "query", "search_id": "search"}
MOST_WEIGHT = 1e9
SAME_SPOT_DEGREES = 1e-5


def build_visits(fields: Fields, places: Places) -> tuple[Visits, Ints]:
    """Return the visits, and the sheet's row for each."""
    fields.require("place_id")
    if "query" not in fields:
        fields.require("user_id", "time", why='Visits need "user_id" and "time", or a "query". ')
    fields.convert_together(fields.among(["place_id", "time", *LABELS]))
    place = _read_places(fields, places)
    labels = {field: fields.labels(field) for field in LABELS if field in fields}
    times = fields.times() if "time" in fields else None
    _check_complete(fields, labels, times)
    columns: dict[str, Any] = {"place": place, **_read_location(fields, places, place)}
    if "weight" in fields:
        weight = np.nan_to_num(fields.numbers("weight"), nan=1).clip(max=2 * MOST_WEIGHT).astype(np.float32)
        fields.reject((weight <= 0) | (weight > MOST_WEIGHT), "weight", "must hold positive numbers, up to a billion")
        columns["weight"] = weight

    kept = fields.sheet.kept
    fields.sheet.release()
    time = np.full(len(kept), NO_TIME) if times is None else _instants(times, kept, place, places)
    rows, tied = _rough_order(kept, labels.get("user_id"), time)
    with ThreadPoolExecutor(1) as pool:
        used = pool.map(lambda found: found.take(rows), labels.values())
        columns = {name: column.take(rows) for name, column in (columns | {"time": time}).items()}
        columns["local"] = _local(columns["time"], columns["place"], places)
    for field, found in zip(labels, used, strict=True):
        columns |= {LABELS[field]: found.codes, NAMES[LABELS[field]]: found.values.to_pylist()}
    visits = Visits.of(**columns)
    moved = tied[visits.take(tied).canonical_order()]
    for column in rows, *visits.columns.values():
        column[tied] = column[moved]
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
        without = option("columns", {"user_id": ""})
        fields.require("time", why=f"A user's visits need times; to leave the users out, add {without}. ")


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


def _instants(times: Times, kept: Bools, place: Ints, places: Places) -> Ints:
    if not times.is_instant.all():
        zones, names = places.zones
        rows = kept & ~times.is_instant & (times.seconds != NO_TIME)
        if rows.all():
            return to_instant(times.seconds, zones.take(place), names)
        times.seconds[rows] = to_instant(times.seconds[rows], zones[place[rows]], names)
    return times.seconds


def _local(instants: Ints, place: Ints, places: Places) -> Ints:
    zones, names = places.zones
    missing = instants == NO_TIME
    if not missing.any():
        return to_local(instants, zones.take(place), names)
    return np.where(missing, NO_TIME, to_local(np.where(missing, 0, instants), zones[place], names))


def _rough_order(kept: Bools, users: Labels | None, time: Ints) -> tuple[Ints, Ints]:
    """Return the kept rows by user and roughly by time, and the positions among them that are still tied.

    Each row becomes one number: its user, as much of its time as fits, and its row. Sorting those in place is many
    times as fast as the canonical order, which then has only the ties left to settle.
    """
    row_bits = len(kept).bit_length()
    time_bits = 63 - row_bits - (len(users.values).bit_length() if users else 0)
    timed = kept & (time != NO_TIME)
    latest = int(time.max(initial=NO_TIME, where=timed))
    start = int(time.min(initial=latest, where=timed)) - 1
    keys = time.clip(start, latest)
    keys -= start
    keys >>= max((latest - start).bit_length() - time_bits, 0)
    if users:
        keys += np.left_shift(users.codes, time_bits, dtype=np.int64)
    keys <<= row_bits
    keys |= np.arange(len(kept), dtype=np.int32)
    keys = keys if kept.all() else keys[kept]
    keys.sort()
    rows = keys & (1 << row_bits) - 1
    keys >>= row_bits
    return rows, ties(keys)
