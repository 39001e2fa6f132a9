"""Keeping a model current without retraining it: the same weights over a changed catalogue and log."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from wherenext.arrays import Bools, Ints
from wherenext.config.describing import Describing
from wherenext.config.reading import Reading
from wherenext.data.places import Places
from wherenext.data.read import Source, read_update
from wherenext.data.request import plain
from wherenext.data.tables.cells import unfloated
from wherenext.data.tables.sheet import listed
from wherenext.data.visits import NONE, Visits
from wherenext.describe import cache
from wherenext.describe.addresses import fill_addresses
from wherenext.describe.habits import Habits
from wherenext.describe.template import write_profiles
from wherenext.describe.writer import choose_writer
from wherenext.errors import InputError
from wherenext.progress import log
from wherenext.recommender import folder, log_edits
from wherenext.recommender.catalogue import OwnVectors
from wherenext.recommender.hours import warn_of_unreadable_hours
from wherenext.recommender.model import Recommender, load


def update(
    path: str | Path,
    *,
    places: Source | None = None,
    visits: Source | None = None,
    vectors: str | Path | None = None,
    close: str | Sequence[str] = (),
    reopen: str | Sequence[str] = (),
    forget_users: str | Sequence[str] = (),
    reading: Reading | dict[str, Any] | None = None,
) -> Recommender:
    """Change the model in the folder `path`, wholly or not at all, and return it. A second writer waits its turn.

    `places` are added or edited, and a column that they lack keeps its values. A model of your own vectors needs
    `vectors`, a .npy file with a row for each of them. `visits` are appended, but for those that the model has already.
    """
    if isinstance(path, Recommender):
        raise InputError("update changes a model's folder. Save the model, and give that path.")
    if vectors is not None and places is None:
        raise InputError("Vectors belong to the rows of a table of places, so give that table too.")
    path, users = Path(path), _as_ids(forget_users)
    folder.read_manifest(path)  # Leaves no lock file in a folder that is not ours.
    with folder.locked(path):
        old = load(path)
        given = read_update(old.places, places, visits, Reading.of(reading))
        known = old.places.rows_of(given.places)
        changed = _with_addresses(given.places, given.input_order, old.places, old.settings.describe)
        changed = _with_closures(changed, _as_ids(close), _as_ids(reopen))

        log_of_visits = replace(old.visits, place=changed.rows_of(old.places)[old.visits.place])
        if len(given.visits):
            log_of_visits = log_edits.appended(log_of_visits, given.visits)
        added = len(log_of_visits) - len(old.visits)
        dropped = log_edits.rows_of(log_of_visits, users)
        # A profile is made from visits, so those of the places where a forgotten user has been are made anew.
        is_stale = (known == NONE) | (np.bincount(log_of_visits.place[dropped], minlength=len(changed)) > 0)
        strangers = [user for user in users if user not in log_of_visits.user_numbers]
        log_of_visits = log_edits.without(log_of_visits, dropped) if dropped.any() else log_of_visits
        if not len(log_of_visits):
            raise InputError(f"That would leave {path} without any visit. Delete the folder instead.")
        if users:
            cache.forget_users(old.settings, users)
            folder.remove_checkpoints(path)

        profiles = [old.catalogue.profiles[row] if row != NONE else "" for row in known.tolist()]
        profiles = _refreshed(profiles, is_stale, changed, log_of_visits, old.settings.describe)
        own = None if vectors is None else OwnVectors(Path(vectors), given.input_order)
        catalogue = old.catalogue.revised(changed, profiles, old.settings.describe, own)
        model = Recommender(old.settings, catalogue, old.generator.over(catalogue.corpus(log_of_visits)), old.curve)
        model.save(path)

    if places is not None:
        warn_of_unreadable_hours(changed)
    _report_places(old.places, changed)
    if visits is not None:
        log.info(f"Added {added:,} visits. The model had the other {len(given.visits) - added:,} already.")
    if users:
        _report_forgetting(int(dropped.sum()), strangers)
    return model


def _as_ids(given: str | Sequence[str]) -> list[str]:
    given = plain(given)
    names = [given] if isinstance(given, str) or not isinstance(given, Iterable) else given
    return [str(unfloated(plain(name))) for name in names if plain(name) is not None]


def _with_addresses(places: Places, given: Ints, known: Places, settings: Describing) -> Places:
    """Find and translate, as `fit` did, the addresses that the table adds or changes."""
    if not len(given):
        return places
    before, addresses, old = known.rows_of(places), places.text("address"), known.text("address")
    rows = sorted(row for row in given.tolist() if before[row] == NONE or old[before[row]] != addresses[row])
    if not rows:
        return places
    writer = choose_writer(settings) if settings.language else None
    for row, found in zip(
        rows, fill_addresses(Places(places.table.take(rows)), settings, writer).text("address"), strict=True
    ):
        addresses[row] = found
    return places.with_column("address", addresses)


def _with_closures(places: Places, close: list[str], reopen: list[str]) -> Places:
    if both := sorted(set(close) & set(reopen)):
        raise InputError(f"Cannot both close and reopen {listed(both)}. Choose one.")
    if not close and not reopen:
        return places
    closed = places.closed.copy()
    for verb, ids in (("close", close), ("reopen", reopen)):
        rows = places.rows(ids)
        if unknown := [ids[at] for at in np.flatnonzero(rows == NONE)]:
            raise InputError(f"Cannot {verb} {listed(unknown)}: the model has no such place. Nothing was changed.")
        closed[rows] = verb == "close"
    return places.with_column("closed", closed)


def _refreshed(profiles: list[str], is_stale: Bools, places: Places, visits: Visits, settings: Describing) -> list[str]:
    """Write the stale profiles by template, so that forgetting someone never waits on a chat model."""
    if not settings.profiles or not is_stale.any():
        return profiles
    fresh = write_profiles(Habits.of(places, visits))
    return [new if stale else old for old, new, stale in zip(profiles, fresh, is_stale.tolist(), strict=True)]


def _report_places(before: Places, after: Places) -> None:
    rows = after.rows_of(before)
    counts = {
        "added": len(after) - len(before),
        "edited": after.changed_since(before)[rows].sum(),
        "closed": (after.closed[rows] & ~before.closed).sum(),
        "reopened": (before.closed & ~after.closed[rows]).sum(),
    }
    log.info(f"Places: {', '.join(f'{count:,} {what}' for what, count in counts.items())}.")


def _report_forgetting(visits: int, strangers: list[str]) -> None:
    if strangers:
        log.warning(f"The model has no user {listed(strangers)}: the ID is mistyped, or was forgotten before.")
    if visits:
        log.info(
            f"Erased {visits:,} visits with their user IDs and queries, and rewrote the profiles that drew on them.\n"
            "The weights and the semantic IDs were learned partly from those visits. Only a new fit, without those "
            "visits and not started from this model, removes that."
        )
