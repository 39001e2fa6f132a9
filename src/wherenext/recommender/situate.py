"""From requests, with their outside IDs and spellings of time, to the arrays that a generator reads."""

from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np

from wherenext.arrays import Bools, Floats, Ints, offsets, spread
from wherenext.data.clock import EPOCH, to_instant, to_local
from wherenext.data.contexts import Contexts
from wherenext.data.places import Places
from wherenext.data.request import Request
from wherenext.data.visits import NONE, Visits
from wherenext.geo import to_points

EXAMPLES = 3


def situate(requests: Sequence[Request], places: Places, log: Visits, notes: list[list[str]]) -> Contexts:
    """Return the requests' contexts, and add to each one's `notes` what its caller should know."""
    users = np.array([log.user_numbers.get(request.user or "", NONE) for request in requests], np.int32)
    is_stored = np.array([request.history is None for request in requests]) & (users != NONE)
    for request, user, own_notes in zip(requests, users.tolist(), notes, strict=True):
        if request.user is not None and user == NONE and not request.history:
            own_notes.append(f'Unknown user "{request.user}": these places suit someone with no history.')

    owners, rows = spread(log.user_starts[users] * is_stored, log.user_starts[users + 1] * is_stored)
    trails = log.take(rows)
    if any(request.history for request in requests):
        owners, trails = _with_given_histories(owners, trails, requests, places, notes)
    bounds = offsets(np.bincount(owners, minlength=len(requests)))

    lat = np.array([request.lat for request in requests], np.float64)
    lon = np.array([request.lon for request in requests], np.float64)
    now = datetime.now(UTC)
    seconds, is_instant = _seconds([request.time or now for request in requests])

    # The zone is that of where the user is, which in turn depends on how much of the history has happened by then.
    stop = bounds[1:]
    for _ in range(2):
        last = np.append(trails.place, NONE)[np.where(stop > bounds[:-1], stop - 1, -1)]
        instant, local = _both_clocks(seconds, is_instant, _zones(places, last, lat, lon), places)
        stop = bounds[:-1] + np.bincount(owners[trails.time <= instant[owners]], minlength=len(requests))
        if len(places.zones[1]) == 1:
            break
    queries = [request.query or "" for request in requests]
    return Contexts(trails, bounds[:-1], stop, users, instant, local, lat, lon, queries)


def note_unknown(ids: Sequence[str], what: str, notes: list[str]) -> None:
    if distinct := list(dict.fromkeys(ids)):
        shown = ", ".join(f'"{name}"' for name in distinct[:EXAMPLES])
        more = f" and {len(distinct) - EXAMPLES:,} more" if len(distinct) > EXAMPLES else ""
        notes.append(f"Skipped unknown {what}: {shown}{more}.")


def _with_given_histories(
    owners: Ints, stored: Visits, requests: Sequence[Request], places: Places, notes: list[list[str]]
) -> tuple[Ints, Visits]:
    given = [visit for request in requests for visit in request.history or ()]
    given_owners = np.repeat(np.arange(len(requests)), [len(request.history or ()) for request in requests])
    place = places.rows([visit["place_id"] for visit in given])
    for owner in np.unique(given_owners[place == NONE]).tolist():
        unknown = np.flatnonzero((place == NONE) & (given_owners == owner))
        note_unknown([given[row]["place_id"] for row in unknown], 'places in "history"', notes[owner])
    instant, local = _both_clocks(*_seconds([visit["time"] for visit in given]), places.zones[0][place], places)

    owners = np.concatenate([owners, given_owners])
    trails = Visits.of(
        np.concatenate([stored.place, place]),
        time=np.concatenate([stored.time, instant]),
        local=np.concatenate([stored.local, local]),
        weight=np.concatenate([stored.weight, [visit.get("weight", 1) for visit in given]]),
    )
    order = np.lexsort((trails.weight, trails.place, trails.time, owners))
    order = order[trails.place[order] != NONE]
    return owners[order], trails.take(order)


def _seconds(moments: list[datetime]) -> tuple[Ints, Bools]:
    """Return each time in seconds since 1970, and whether that is an instant rather than a wall-clock time."""
    seconds = [moment.timestamp() if moment.tzinfo else (moment - EPOCH).total_seconds() for moment in moments]
    return np.array(seconds, np.float64).astype(np.int64), np.array([bool(moment.tzinfo) for moment in moments])


def _both_clocks(seconds: Ints, is_instant: Bools, zones: Ints, places: Places) -> tuple[Ints, Ints]:
    names, instant = places.zones[1], seconds.copy()
    if not is_instant.all():
        instant[~is_instant] = to_instant(seconds[~is_instant], zones[~is_instant], names)
    return instant, to_local(instant, zones, names)


def _zones(places: Places, last: Ints, lat: Floats, lon: Floats) -> Ints:
    """Return the zone of the place nearest to each given location, else of the last visit, else the commonest."""
    zones, names = places.zones
    if len(names) == 1:
        return np.zeros(len(last), np.int64)
    nearest, is_given = last.copy(), ~np.isnan(lat)
    if is_given.any():
        nearest[is_given] = places.tree.query(to_points(lat[is_given], lon[is_given]))[1]
    return np.where(nearest == NONE, np.bincount(zones).argmax(), zones[nearest]) if NONE in nearest else zones[nearest]
