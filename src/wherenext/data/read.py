"""Reading places and visits from files and frames."""

from dataclasses import dataclass

import numpy as np

from wherenext.arrays import Bools, Ints
from wherenext.config.reading import Reading
from wherenext.data.places import Places
from wherenext.data.tables.catalogue import build_places
from wherenext.data.tables.fields import Fields
from wherenext.data.tables.history import build_visits
from wherenext.data.tables.names import PLACE_NAMES, VISIT_NAMES
from wherenext.data.tables.sources import Source as Source
from wherenext.data.tables.sources import open_sheet
from wherenext.data.visits import Visits

AS_FOUND = Reading()


@dataclass(frozen=True, eq=False)
class Tables:
    places: Places
    visits: Visits
    input_order: Ints
    """The row in `places` of each input place, in the order of the input."""


def read_tables(places: Source, visits: Source | None = None, reading: Reading = AS_FOUND) -> Tables:
    """Read places and visits. Without `visits`, they come from the first table if it holds both, or are empty."""
    sheet = open_sheet(places, "places", reading)
    catalogue, order = build_places(Fields(sheet, PLACE_NAMES, reading))
    if visits is not None:
        return Tables(catalogue, read_visits(visits, catalogue, reading), order)
    fields = Fields(sheet, VISIT_NAMES, reading)
    log = build_visits(fields, catalogue)[0] if "user_id" in fields else Visits.of(np.zeros(0, np.int32))
    return Tables(catalogue, log, order)


def read_places(source: Source, reading: Reading = AS_FOUND) -> Places:
    return build_places(Fields(open_sheet(source, "places", reading), PLACE_NAMES, reading))[0]


def read_visits(source: Source, places: Places, reading: Reading = AS_FOUND) -> Visits:
    return build_visits(Fields(open_sheet(source, "visits", reading), VISIT_NAMES, reading), places)[0]


def read_cases(source: Source, places: Places, column: str, value: str, reading: Reading = AS_FOUND) -> tuple[Visits, Bools]:
    """Return the visits, and which of them have `value` in `column`."""
    sheet = open_sheet(source, "visits", reading)
    visits, rows = build_visits(Fields(sheet, VISIT_NAMES, reading), places)
    return visits, (np.array(sheet.table[column].to_pylist()) == value)[rows]
