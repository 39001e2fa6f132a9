"""Vectors and semantic IDs for a catalogue of any size, from a saved encoder and tokenizer."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from wherenext.arrays import Floats, Ints, offsets
from wherenext.cluster.engine import Cluster
from wherenext.cluster.job import Job, writing
from wherenext.cluster.parts import ROWS_PER_PART, split
from wherenext.cluster.saved import Saved
from wherenext.config.reading import Reading
from wherenext.data.places import Places
from wherenext.data.tables.catalogue import build_places
from wherenext.data.tables.fields import Fields
from wherenext.data.tables.names import PLACE_NAMES, candidates, key
from wherenext.data.tables.sheet import Sheet, listed
from wherenext.describe.neural import LocalEncoder
from wherenext.describe.stages import compose
from wherenext.errors import InputError
from wherenext.progress import log, track
from wherenext.recommender.register import Register
from wherenext.sid.collisions import add_suffix
from wherenext.sid.spelling import spelled

VECTOR = "vector"
MADE_BY = b"wherenext.encoder"
"""The key in a file's metadata that says whose space its vectors are in."""


def embed(
    model: str | Path,
    places: str | Path,
    out: str | Path,
    *,
    on: Cluster | None = None,
    reading: Reading | dict[str, Any] | None = None,
    rows_per_part: int = ROWS_PER_PART,
) -> None:
    """Write `place_id, lat, lon, vector` for each place into the new folder `out`, in the order of the input.

    `model` is a folder of `fit` or of `tokenize --save`. A text is made of the table's columns alone: no address is
    looked up, and there is no profile of visitors.
    """
    saved, source, reading = Saved.at(Path(model)), Path(places).absolute(), Reading.of(reading)
    suits_gpu = isinstance(saved.register().embedder.encoder, LocalEncoder)
    with writing(split(source, rows_per_part), Path(out), [source, saved.path], reading.skip_bad_rows) as job:
        job.run(_Places(saved, reading).embed, on, suits_gpu)
        place_ids, _, _ = _gather_ids(job)
    log.info(f"Wrote {len(place_ids):,} vectors to {out}.")


def encode(
    model: str | Path,
    places: str | Path,
    out: str | Path,
    *,
    on: Cluster | None = None,
    reading: Reading | dict[str, Any] | None = None,
    rows_per_part: int = ROWS_PER_PART,
) -> None:
    """Write `place_id, sid, codes` for each place into the new folder `out`, in the order of the input.

    A table without a `vector` column is embedded on the way. A place that the model knows keeps its ID, and the others
    get those that `update` or `tokenize --extend` would give them. The model is not changed.
    """
    saved, source, reading = Saved.at(Path(model)), Path(places).absolute(), Reading.of(reading)
    register, parts = saved.register(), split(source, rows_per_part)
    needs_encoder = VECTOR not in pq.read_schema(parts[0].path).names
    with writing(parts, Path(out), [source, saved.path], reading.skip_bad_rows) as job:
        suits_gpu = needs_encoder and isinstance(register.embedder.encoder, LocalEncoder)
        job.run(_Places(saved, reading).encode, on, suits_gpu)
        known, new = _finish_ids(job, register)
    log.info(f"Wrote the IDs of {new:,} new and {known:,} known places to {out}.")


@dataclass(frozen=True, eq=False)
class _Places:
    """The work on one part."""

    saved: Saved
    reading: Reading

    def embed(self, sheet: Sheet) -> pa.Table:
        places, rows = self._read(sheet)
        table = places.table.select(["place_id", "lat", "lon"]).append_column(VECTOR, _as_lists(self._embed(places)))
        return table.take(rows).replace_schema_metadata({MADE_BY: self._space})

    def encode(self, sheet: Sheet) -> pa.Table:
        given = self._given_vectors(sheet) if VECTOR in sheet.table.column_names else None
        places, rows = self._read(sheet)
        vectors = self._embed(places)[rows] if given is None else given[sheet.kept]
        codes = self._register.tokenizer.encode(vectors, places.lat[rows], places.lon[rows])
        return pa.table({"place_id": places.table["place_id"].take(rows), "codes": _as_lists(codes)})

    def _read(self, sheet: Sheet) -> tuple[Places, Ints]:
        """Return the checked places, and which of them each kept row of the sheet is."""
        named = (name for field in self.reading.columns for name in self.reading.named(field) if name)
        if absent := [name for name in named if not candidates(key(name), sheet.table.column_names)]:
            raise sheet.error(f"there is no column {listed(absent)}, only {listed(sheet.table.column_names)}.")
        fields = Fields(sheet, PLACE_NAMES, self.reading)
        places, _ = build_places(fields, is_log=False)
        return places, fields.labels("place_id").find_in(places.table["place_id"])[sheet.kept]

    def _embed(self, places: Places) -> Floats:
        return self._register.embedder.embed(compose(places, [""] * len(places), self._register.settings.describe))

    def _given_vectors(self, sheet: Sheet) -> Floats:
        """Return the column in the model's space. For a model of the user's own vectors, it holds more of those."""
        if (pq.read_schema(sheet.name).metadata or {}).get(MADE_BY, self._space) != self._space:
            raise sheet.error("these vectors were made by another model. Embed the places with this one.")
        projection, is_own = self._register.embedder.projection, self._register.embedder.encoder is None
        width = projection.directions.shape[0 if is_own else 1]
        try:
            lists = sheet.table[VECTOR].cast(pa.large_list(pa.float32()))
        except pa.ArrowException:
            raise sheet.error(
                f'column "{VECTOR}" must hold lists of numbers, not {sheet.table[VECTOR].type}.'
            ) from None
        fits = pc.list_value_length(lists).fill_null(0).to_numpy() == width
        vectors = np.full((len(sheet), width), np.nan, np.float32)
        vectors[fits] = pc.list_flatten(lists.filter(fits)).to_numpy().reshape(-1, width)
        sheet.reject(~np.isfinite(vectors.sum(axis=1)), VECTOR, f"must hold {width} finite numbers")
        return np.asarray(vectors @ projection.directions - projection.centre) if is_own else vectors

    @cached_property
    def _register(self) -> Register:
        return self.saved.register()

    @cached_property
    def _space(self) -> bytes:
        embedder = self._register.embedder
        facts = embedder.settings.name.encode() + embedder.projection.directions.tobytes()
        return hashlib.sha256(facts).hexdigest().encode()


def _finish_ids(job: Job, register: Register) -> tuple[int, int]:
    """Add the suffixes, the one step that needs every place at once. Return how many were known, and how many new."""
    place_ids, by_id, starts = _gather_ids(job)
    known = pc.index_in(place_ids, register.place_ids.cast(place_ids.type)).fill_null(-1).to_numpy()
    new = by_id[known[by_id] < 0]
    files = job.written().values()
    found = np.concatenate([pc.list_flatten(pq.ParquetFile(file).read(["codes"])[0]).to_numpy() for file in files])
    codes = register.codes[known]
    codes[new] = add_suffix(found.reshape(len(codes), -1)[new], register.codes)
    for file, start, stop in track(zip(files, starts[:-1], starts[1:], strict=True), "Writing IDs", len(files)):
        ids, some = place_ids[start:stop].cast(pa.string()), codes[start:stop]
        pq.write_table(pa.table({"place_id": ids, "sid": spelled(some), "codes": _as_lists(some)}), file)
    return len(codes) - len(new), len(new)


def _gather_ids(job: Job) -> tuple[pa.Array, Ints, Ints]:
    """Return the written place IDs, their rows in sorted order, and each part's first row. No ID may repeat."""
    written = job.written()
    columns = [pq.ParquetFile(file).read(["place_id"])[0] for file in written.values()]
    starts = offsets(np.array([len(column) for column in columns]))
    place_ids = pa.concat_arrays([chunk.cast(pa.large_string()) for column in columns for chunk in column.chunks])
    by_id = pc.sort_indices(place_ids).to_numpy().view(np.int64)
    ordered = place_ids.take(by_id)
    if len(repeats := np.flatnonzero(pc.equal(ordered[1:], ordered[:-1]))):
        numbers = np.unique(np.searchsorted(starts, by_id[repeats[0] : repeats[0] + 2], "right") - 1)
        where = ", and in ".join(str(list(written)[number]) for number in numbers)
        raise InputError(
            f'Column "place_id" must name each place once, but {listed([ordered[repeats[0]].as_py()])} is in {where}, '
            f"more than once (repeated rows in all: {len(repeats):,}).\nKeep one row for each place."
        )
    return place_ids, by_id, starts


def _as_lists(rows: Floats | Ints) -> pa.Array:
    return pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])
