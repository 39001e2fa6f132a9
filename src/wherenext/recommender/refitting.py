"""Fitting again from an earlier model: its weights are the starting point, and its places keep their IDs."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from wherenext.config.settings import Settings
from wherenext.data.places import Places
from wherenext.data.read import Tables
from wherenext.data.visits import NONE, Visits
from wherenext.describe.stages import describe
from wherenext.errors import InputError
from wherenext.generators.seam import Generator
from wherenext.progress import log
from wherenext.recommender import contents, folder
from wherenext.recommender.catalogue import Catalogue, OwnVectors

MAY_CHANGE: dict[str, Any] = {
    "seed": True,
    "reading": True,
    "grpo": True,
    "encoder": {"vectors"},
    "compact": {"training"},
    "llm": {"training"},
}
"""Every other setting has shaped the IDs or the network."""


def settings_from(start: Path, config: str | Path | None, given: dict[str, Any]) -> Settings:
    """Return the earlier model's settings under those that are given."""
    old = folder.read(start, contents.read_settings)
    asked = Settings.of(config, old.generator, **given)
    settings = old.but(**asked.model_dump(exclude_unset=True))
    before, after = (each.model_dump(exclude=MAY_CHANGE) for each in (old, settings))
    if changed := [name for name in before if before[name] != after[name]]:
        raise InputError(
            f'{start} was fitted with other "{changed[0]}" settings, and a refit keeps its IDs and its network.\n'
            "Leave those settings out, or fit without --from (in Python, start=)."
        )
    # The earlier file of vectors belongs to the earlier table.
    return settings.model_copy(
        update={"encoder": settings.encoder.model_copy(update={"vectors": asked.encoder.vectors})}
    )


def warm_start(start: Path, tables: Tables | None, settings: Settings) -> tuple[Catalogue, Generator]:
    """Return the earlier model over new tables. What is not given, it takes from its own catalogue and log."""
    _, catalogue, generator, _ = folder.read(start, partial(contents.read, settings=settings))
    visits = generator.corpus.visits
    if tables is not None:
        catalogue, visits = _with_tables(catalogue, visits, tables, settings)
    catalogue = replace(catalogue, added=None)
    return catalogue, generator.over(catalogue.corpus(visits), to_learn=True)


def _with_tables(old: Catalogue, old_visits: Visits, tables: Tables, settings: Settings) -> tuple[Catalogue, Visits]:
    places = _merged(old.places, tables.places)
    source, visits = (tables.places, tables.visits) if len(tables.visits) else (old.places, old_visits)
    visits = replace(visits, place=places.rows_of(source)[visits.place])
    description = describe(places, visits, settings.describe)
    own_path = settings.encoder.vectors
    own = OwnVectors(own_path, places.rows_of(tables.places)[tables.input_order]) if own_path else None
    return old.revised(description.places, description.profiles, settings.describe, own), visits


def _merged(known: Places, given: Places) -> Places:
    """Return the given places, with those that they leave out as closed, so that no ID is ever given twice."""
    is_left_out = given.rows_of(known) == NONE
    stays_closed = np.append(known.closed, False)[known.rows_of(given)] & ~given.closed
    if count := int((is_left_out & ~known.closed).sum()):
        log.warning(f"{count:,} places of the earlier model are not in the table, and are now closed.")
    if count := int(stays_closed.sum()):
        log.warning(f"{count:,} places were closed in the earlier model and stay so. An update can reopen them.")
    given = given.with_column("closed", given.closed | stays_closed)
    left_out = known.with_column("closed", np.ones(len(known), bool)).table.filter(is_left_out)
    return Places(pa.concat_tables([given.table, left_out]).sort_by("place_id"))
