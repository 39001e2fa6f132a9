"""Reading places and visits from files and frames. Each function logs the columns that it used and left."""

from dataclasses import dataclass
from os import PathLike

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wherenext.arrays import Bools, Ints
from wherenext.config.reading import Reading
from wherenext.data.places import Places
from wherenext.data.tables.catalogue import build_places
from wherenext.data.tables.fields import Fields
from wherenext.data.tables.history import build_visits
from wherenext.data.tables.names import PLACE_NAMES, VISIT_NAMES, candidates, key
from wherenext.data.tables.sheet import Sheet, listed
from wherenext.data.tables.sources import Source as Source
from wherenext.data.tables.sources import open_sheet
from wherenext.data.tables.values import Labels, to_labels
from wherenext.data.visits import Visits
from wherenext.data.write import write_csv
from wherenext.errors import InputError
from wherenext.progress import log

AS_FOUND = Reading()
SKIPPED = pa.schema([("file", pa.string()), ("row", pa.int64()), ("reason", pa.string()), ("values", pa.string())])


@dataclass(frozen=True, eq=False)
class Tables:
    places: Places
    visits: Visits
    input_order: Ints
    """The row in `places` of each input place, in the order of the input."""


def read_tables(places: Source, visits: Source | None = None, reading: Reading = AS_FOUND) -> Tables:
    """Read places and visits. Without `visits`, they come from the first table if it holds both, or are empty."""
    reader = _Reader(reading)
    sheet = reader.open(places, "places")
    visit_sheet = reader.open(visits, "visits") if visits is not None else sheet if reader.is_log(sheet) else None
    reader.check_named_columns()
    catalogue, order = reader.places(sheet)
    tables = Tables(catalogue, reader.visits(visit_sheet, catalogue)[0], order)
    reader.report()
    return tables


def read_update(known: Places, places: Source | None, visits: Source | None, reading: Reading = AS_FOUND) -> Tables:
    """Return `known` with `places` added or changed, and the new visits alone, as rows of that larger catalogue.

    A column that `places` lacks keeps its known values, and an empty cell clears one.
    """
    reader = _Reader(reading)
    catalogue, order = known, np.zeros(0, np.int64)
    if places is not None:
        given, given_order = reader.places(reader.open(places, "places"), known)
        is_given = pc.is_in(known.table["place_id"], given.table["place_id"].combine_chunks())
        catalogue = Places(pa.concat_tables([known.table.filter(pc.invert(is_given)), given.table]).sort_by("place_id"))
        order = catalogue.rows_of(given)[given_order].astype(np.int64)
    new_visits, _ = reader.visits(None if visits is None else reader.open(visits, "visits"), catalogue)
    reader.report()
    return Tables(catalogue, new_visits, order)


def read_places(source: Source, reading: Reading = AS_FOUND) -> Places:
    reader = _Reader(reading)
    places, _ = reader.places(reader.open(source, "places"))
    reader.report()
    return places


def read_visits(source: Source, places: Places, reading: Reading = AS_FOUND) -> Visits:
    reader = _Reader(reading)
    visits, _ = reader.visits(reader.open(source, "visits"), places)
    reader.report()
    return visits


def read_cases(
    source: Source, places: Places, column: str, value: str, reading: Reading = AS_FOUND
) -> tuple[Visits, Bools]:
    """Return the visits, and which of them have `value` in `column`. At least one must."""
    visits, (marks,) = read_marked(source, places, [column], reading)
    marked = marks.where(np.array(pc.equal(pc.utf8_lower(marks.values), value.lower()), bool))
    if not marked.any():
        name = source if isinstance(source, str | PathLike) else "visits"
        raise InputError(f'{name}: no row has "{value}" in column "{column}", only {listed(marks.values.to_pylist())}.')
    return visits, marked


def read_marked(
    source: Source, places: Places, columns: list[str], reading: Reading = AS_FOUND
) -> tuple[Visits, list[Labels]]:
    """Return the visits, and their values in some further columns."""
    reader = _Reader(reading)
    sheet = reader.open(source, "visits")
    marks = []
    for column in columns:
        if not (found := candidates(key(column), sheet.table.column_names)):
            raise sheet.error(f'there is no column "{column}". The columns are {listed(sheet.table.column_names)}.')
        sheet.read.add(found[0])
        marks.append(to_labels(sheet.table[found[0]], sheet.is_csv, is_id=False))
    visits, rows = reader.visits(sheet, places)
    reader.report()
    # Visits that are the same but for their marks go in the order of the marks, not that of the file.
    rows = rows[np.lexsort([*(mark.codes[rows] for mark in marks), np.cumsum(visits.starts_run())])]
    return visits, [mark.take(rows) for mark in marks]


class _Reader:
    """One reading of one or two tables, which ends in one report."""

    def __init__(self, reading: Reading) -> None:
        self.reading = reading
        self.sheets: list[Sheet] = []
        self.found: list[tuple[Fields, str]] = []
        if (report := reading.skip_bad_rows) and report.is_file() and report.stat().st_size:
            with report.open("rb") as file:
                if file.readline(100).strip() != ",".join(SKIPPED.names).encode():
                    raise InputError(f"The skipped rows would overwrite {report}. Name a new file for them.")

    def open(self, source: Source, role: str) -> Sheet:
        self.sheets.append(open_sheet(source, role, self.reading))
        return self.sheets[-1]

    def is_log(self, sheet: Sheet) -> bool:
        fields = Fields(sheet, VISIT_NAMES, self.reading)
        if "place_id" not in fields or not fields.among(("user_id", "query")):
            return False
        # A catalogue may well name each place's owner.
        ids = sheet.table[fields.options["place_id"][0]]
        return bool(fields.among(("time", "query"))) or len(ids.unique()) < len(ids)

    def check_named_columns(self) -> None:
        columns = [name for sheet in self.sheets for name in sheet.table.column_names]
        for field in self.reading.columns:
            for name in self.reading.named(field):
                if name and key(name) not in map(key, columns):
                    raise InputError(f"{field}={name}: there is no such column, only {listed(dict.fromkeys(columns))}.")

    def places(self, sheet: Sheet, known: Places | None = None) -> tuple[Places, Ints]:
        fields = Fields(sheet, PLACE_NAMES, self.reading)
        places, order = build_places(fields, self.is_log(sheet), known)
        self.found.append((fields, f"{len(places):,} places"))
        return places, order

    def visits(self, sheet: Sheet | None, places: Places) -> tuple[Visits, Ints]:
        if sheet is None:
            return Visits.of(np.zeros(0, np.int32)), np.zeros(0, np.int64)
        fields = Fields(sheet, VISIT_NAMES, self.reading)
        for field in fields.among(("lat", "lon")):
            if sheet.read.intersection(fields.options[field]):  # They are the place's, not the user's.
                del fields.options[field]
        visits, rows = build_visits(fields, places)
        self.found.append((fields, f"{len(visits):,} visits"))
        return visits, rows

    def report(self) -> None:
        for fields, count in self.found:
            pairs = (field if field == name else f"{field} = {listed([name])}" for field, name in fields.used.items())
            log.info(f"{fields.sheet.name}: {count}, with {', '.join(pairs)}.")
        for sheet in self.sheets:
            if unread := [name for name in sheet.table.column_names if name and name not in sheet.read]:
                log.info(f"{sheet.name}: ignored {listed(unread)}.")
            for rows, reason in sheet.skipped:
                log.warning(f"{sheet.name}: skipped {len(rows):,} of {len(sheet):,} rows, since {reason}.")
        if self.reading.skip_bad_rows:
            skipped = [row for sheet in self.sheets for row in sheet.skipped_rows()]
            write_csv(pa.Table.from_pylist(skipped, SKIPPED), self.reading.skip_bad_rows)
            log.info(f"Wrote {len(skipped):,} skipped rows to {self.reading.skip_bad_rows}.")
