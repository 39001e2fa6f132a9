"""From the rows of a sheet to one checked row for each place."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wherenext.arrays import Bools, Floats, Ints
from wherenext.data.clock import zones_at
from wherenext.data.places import NUMBER_COLUMNS, SCHEMA, TEXT_COLUMNS, Places
from wherenext.data.tables.coordinates import read_coordinates
from wherenext.data.tables.fields import Fields
from wherenext.data.tables.names import key
from wherenext.data.tables.publishers import MOVING_VENUES
from wherenext.data.tables.values import Labels, is_missing, matches
from wherenext.data.visits import NONE
from wherenext.geo import distance_km
from wherenext.progress import log

MOST_DRIFT_KM = 1.0
YES, NO = r"(?i)^(1|1\.0|true|t|yes|y)$", r"(?i)^(0|0\.0|false|f|no|n)$"
CLOSED = r"(?i)^((permanently|temporarily).)?closed(.(permanently|temporarily))?$"
OPEN = r"(?i)^(open|operational)$"


def build_places(fields: Fields, is_log: bool, known: Places | None = None) -> tuple[Places, Ints]:
    """Return the sheet's places, and the row of each in the order in which the sheet first names them.

    A place that is `known` keeps its value of any field that the sheet has no column for.
    """
    ids = _read_ids(fields)
    if known is None or fields.among(("lat", "lon", "geometry")):
        lat, lon = read_coordinates(fields, required=True)
    else:
        at = ids.find_in(known.table["place_id"])
        fields.reject(at == NONE, "place_id", "must name known places", 'A new place needs "lat" and "lon".')
        lat, lon = known.lat[at], known.lon[at]
    texts = {name: fields.labels(name) for name in fields.among(TEXT_COLUMNS)}
    numbers = {name: fields.numbers(name) for name in fields.among(NUMBER_COLUMNS)}
    if "delivery_km" in numbers:
        fields.reject(numbers["delivery_km"] < 0, "delivery_km", "must hold distances of 0 or more")
    closed = _read_closed(fields) if "closed" in fields else None
    if np.bincount(ids.codes[fields.sheet.kept]).max() > 1:
        _check_repeats(fields, ids.codes, lat, lon, texts.get("name"), is_log)

    rows = np.flatnonzero(fields.sheet.kept)
    ids = ids.take(rows)

    def usual(missing: Bools, *values: Ints | Floats | Bools) -> Ints:
        return rows[_most_common(ids.codes, missing[rows], *(value[rows] for value in values))]

    spot = usual(np.isnan(lat), lat, lon)
    columns = {"place_id": ids.values, "lat": lat[spot], "lon": lon[spot], "zone": zones_at(lat[spot], lon[spot])}
    columns |= {name: text.take(usual(text.codes == NONE, text.codes)).column() for name, text in texts.items()}
    columns |= {name: pa.array(x[usual(np.isnan(x), x)], from_pandas=True) for name, x in numbers.items()}
    if closed is not None:
        columns["closed"] = closed[usual(~closed, closed)]
    return _complete(columns, known), np.argsort(np.unique(ids.codes, return_index=True)[1])


def _read_ids(fields: Fields) -> Labels:
    """Return the IDs. In a table of shapes with one other column, that column can be nothing else."""
    if "place_id" not in fields and list(fields.options) == ["geometry"] and fields.sheet.table.num_columns == 2:
        fields.options["place_id"] = [
            name for name in fields.sheet.table.column_names if name not in fields.options["geometry"]
        ]
    return fields.ids("place_id")


def _read_closed(fields: Fields) -> Bools:
    words, name = fields.labels("closed"), key(fields.column("closed"))
    given = ~is_missing(words.values)
    if "date" in name or name.endswith("at"):
        return words.where(given)
    yes, no = (NO, YES) if "open" in name else (YES, NO)
    closed = matches(words.values, yes) | matches(words.values, CLOSED)
    unclear = given & ~closed & ~matches(words.values, no) & ~matches(words.values, OPEN)
    fields.reject(words.where(unclear), "closed", "must say true or false, or open or closed")
    return words.where(closed)


def _check_repeats(fields: Fields, ids: Ints, lat: Floats, lon: Floats, names: Labels | None, is_log: bool) -> None:
    """Let the rows of one ID drift a little, as they do in check-in files, but not describe two places."""
    rows = np.flatnonzero(fields.sheet.kept)
    place = np.unique(ids[rows], return_inverse=True)[1]
    usual = rows[_most_common(place, np.zeros(len(rows), bool), lat[rows], lon[rows])][place]
    km = distance_km(lat[rows], lon[rows], lat[usual], lon[usual])
    conflict = km > MOST_DRIFT_KM
    if MOVING_VENUES.intersection(map(key, fields.sheet.table.column_names)):
        conflict[:] = False
    if not is_log:
        if names is not None:
            spelled = pc.utf8_lower(names.values).dictionary_encode().indices.to_numpy()
            name = np.append(spelled, NONE)[names.codes[rows]]
            conflict |= (name != NONE) & (name != name[_most_common(place, name == NONE, name)][place])
        # Between two rows of a catalogue, nothing says which is right.
        conflict = np.isin(place, place[conflict])
    bad = np.zeros(len(ids), bool)
    bad[rows[conflict]] = True
    fix = f"Rows with one ID have different names or lie over {MOST_DRIFT_KM:g} km apart. Give each place its own ID."
    fields.reject(bad, "place_id", "must give one ID to one place", fix)
    if drifting := len(np.unique(place[(km > 0) & ~conflict])):
        log.info(f"{fields.sheet.name}: the coordinates of {drifting:,} places drift; each takes its most common.")
    if not is_log and (repeats := np.count_nonzero(~conflict) - len(np.unique(place[~conflict]))):
        log.info(f"{fields.sheet.name}: {repeats:,} rows repeat a place, and were merged with it.")


def _most_common(groups: Ints, missing: Bools, *values: Ints | Floats | Bools) -> Ints:
    """Return, for each group 0, 1, ..., a row with its most common values. Ties go to the smallest, never the first."""
    if len(groups) == groups.max() + 1:
        return np.argsort(groups)
    names = [str(at) for at in range(len(values))]
    table = pa.table([groups, missing, np.arange(len(groups)), *values], ["group", "missing", "row", *names])
    tally = table.group_by(["group", "missing", *names], use_threads=False).aggregate(
        [("row", "min"), ("row", "count")]
    )
    ranking = [("group", "ascending"), ("missing", "ascending"), ("row_count", "descending")]
    tally = tally.sort_by(ranking + [(name, "ascending") for name in names])
    return np.asarray(tally["row_min"].to_numpy()[np.unique(tally["group"].to_numpy(), return_index=True)[1]])


def _complete(columns: dict[str, pa.Array], known: Places | None) -> Places:
    earlier = known.table if known else SCHEMA.empty_table()
    earlier = earlier.take(pc.index_in(columns["place_id"], earlier["place_id"].combine_chunks()))
    filled = {name: columns[name] if name in columns else earlier[name] for name in SCHEMA.names}
    filled["closed"] = pc.fill_null(pa.array(filled["closed"]), False)
    return Places(pa.table(filled, schema=SCHEMA))
