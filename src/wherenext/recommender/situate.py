"""From requests, with their outside IDs and spellings of time, to the arrays that a generator reads."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import groupby

import numpy as np

from wherenext.arrays import Bools, Floats, Ints, spread, ties
from wherenext.data.clock import TIME_BITS, to_instant, to_local, to_seconds
from wherenext.data.contexts import Contexts
from wherenext.data.histories import Histories
from wherenext.data.places import Places
from wherenext.data.request import Request
from wherenext.data.visits import NONE, Visits
from wherenext.geo import to_points

EXAMPLES = 3


def situate(
    requests: Sequence[Request], places: Places, log: Visits, notes: list[list[str]], given: Histories | None = None
) -> Contexts:
    """Return the requests' contexts, and add to each one's `notes` what its caller should know.

    `given` holds their histories, if those were read apart from the requests.
    """
    given = given or Histories.of(requests)
    users = np.array([log.user_numbers.get(request.user or "", NONE) for request in requests], np.int32)
    is_stored = np.array([request.history is None for request in requests]) & (users != NONE)
    for number in np.flatnonzero(
        (users == NONE) & (np.diff(given.owner.searchsorted(np.arange(len(requests) + 1))) == 0)
    ).tolist():
        if requests[number].user is not None:
            notes[number].append(f'Unknown user "{requests[number].user}": these places suit someone with no history.')

    owners, rows = spread(log.user_starts[users] * is_stored, log.user_starts[users + 1] * is_stored)
    owners, trails = (
        _with_given(owners, log, rows, given, places, notes) if len(given.owner) else (owners, log.take(rows))
    )
    bounds, moments = owners.searchsorted(np.arange(len(requests) + 1)), (owners << TIME_BITS) + trails.time

    lat = np.array([request.lat for request in requests], np.float64)
    lon = np.array([request.lon for request in requests], np.float64)
    now = datetime.now(UTC)
    seconds, is_instant = to_seconds([request.time or now for request in requests])

    # The zone is that of where the user is, which in turn depends on how much of the history has happened by then.
    stop, has_zones = bounds[1:], len(places.zones.names) > 1
    for _ in range(1 + has_zones):
        zones = _zones(places, trails, bounds[:-1], stop, lat, lon) if has_zones else np.zeros(len(requests), np.int64)
        instant, local = _both_clocks(seconds, is_instant, zones, places)
        stop = moments.searchsorted((np.arange(len(requests)) << TIME_BITS) + instant, "right")
    queries = [request.query or "" for request in requests]
    return Contexts(trails, bounds[:-1], stop, users, instant, local, lat, lon, queries)


def note_unknown(ids: Sequence[str], what: str, notes: list[str]) -> None:
    if distinct := list(dict.fromkeys(ids)):
        shown = ", ".join(f'"{name}"' for name in distinct[:EXAMPLES])
        more = f" and {len(distinct) - EXAMPLES:,} more" if len(distinct) > EXAMPLES else ""
        notes.append(f"Skipped unknown {what}: {shown}{more}.")


def _with_given(
    owners: Ints, log: Visits, stored: Ints, given: Histories, places: Places, notes: list[list[str]]
) -> tuple[Ints, Visits]:
    place = places.rows(given.place_ids).take(given.place)
    unknown = np.flatnonzero(place == NONE)
    for owner, rows in groupby(unknown.tolist(), given.owner.item):
        note_unknown([given.place_ids[given.place[row]] for row in rows], 'places in "history"', notes[owner])
    instant, local = _both_clocks(given.seconds, given.is_instant, places.zones.numbers.take(place), places)

    owners, place = np.concatenate([owners, given.owner]), np.concatenate([log.place[stored], place])
    time, local = np.concatenate([log.time[stored], instant]), np.concatenate([log.local[stored], local])
    weight = np.concatenate([log.weight[stored], given.weight])
    order = _by_owner_and_time(owners, time, place, weight)
    order = order[place[order] != NONE] if len(unknown) else order
    return owners[order], Visits.of(place[order], time=time[order], local=local[order], weight=weight[order])


def _by_owner_and_time(owners: Ints, time: Ints, place: Ints, weight: Floats) -> Ints:
    """Return that order, with ties by place and weight. Most histories come sorted, which makes this linear."""
    moments = (owners << TIME_BITS) + time
    order = np.argsort(moments, kind="stable")
    positions = ties(moments[order])
    tied = order[positions]
    order[positions] = tied[np.lexsort((weight[tied], place[tied], moments[tied]))]
    return order


def _both_clocks(seconds: Ints, is_instant: Bools, zones: Ints, places: Places) -> tuple[Ints, Ints]:
    names, instant = places.zones.names, seconds.copy()
    if not is_instant.all():
        instant[~is_instant] = to_instant(seconds[~is_instant], zones[~is_instant], names)
    return instant, to_local(instant, zones, names)


def _zones(places: Places, trails: Visits, start: Ints, stop: Ints, lat: Floats, lon: Floats) -> Ints:
    """Return the zone of the place nearest to each given location, else of the last visit, else the commonest."""
    zones, is_given = places.zones.numbers, ~np.isnan(lat)
    nearest = np.append(trails.place, NONE)[np.where(stop > start, stop - 1, -1)]
    if is_given.any():
        nearest[is_given] = places.tree.query(to_points(lat[is_given], lon[is_given]))[1]
    return np.where(nearest == NONE, np.bincount(zones).argmax(), zones[nearest]) if NONE in nearest else zones[nearest]
