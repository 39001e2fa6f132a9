"""The catalogue. Everything past this boundary knows a place by its row number."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wherenext.arrays import Bools, Floats, Ints
from wherenext.geo import to_points

if TYPE_CHECKING:
    from scipy.spatial import cKDTree

TEXT_COLUMNS = ("name", "category", "address", "city", "description", "brand", "price", "opening_hours")
NUMBER_COLUMNS = ("rating", "delivery_km")

SCHEMA = pa.schema(
    [
        ("place_id", pa.string()),
        ("lat", pa.float64()),
        ("lon", pa.float64()),
        ("zone", pa.string()),
        ("closed", pa.bool_()),
        *((name, pa.string()) for name in TEXT_COLUMNS),
        *((name, pa.float64()) for name in NUMBER_COLUMNS),
    ]
)


# The steps of a path such as "Food > Ramen", and the parts of "Gym / Fitness Center" or of an address.
SEPARATORS = re.compile(r"\s*[>/,;|]\s*")


class Numbered(NamedTuple):
    """A text column as numbers [N], and the sorted distinct values that they stand for."""

    numbers: Ints
    names: list[str]


@dataclass(frozen=True, eq=False)
class Places:
    """Checked places. The table has exactly the columns of `SCHEMA`, and its rows are sorted by ID.

    Only the text and number columns may hold nulls.
    """

    table: pa.Table

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def ids(self) -> list[str]:
        return self.text("place_id")

    @cached_property
    def lat(self) -> Floats:
        return self.numbers("lat")

    @cached_property
    def lon(self) -> Floats:
        return self.numbers("lon")

    @cached_property
    def closed(self) -> Bools:
        return np.asarray(self.table["closed"].to_numpy(), bool)

    @cached_property
    def points(self) -> Floats:
        """Each place as a point in space [N, 3], in km."""
        return to_points(self.lat, self.lon)

    @cached_property
    def tree(self) -> "cKDTree[Any]":
        """A spatial index over `points`."""
        from scipy.spatial import cKDTree

        return cKDTree(self.points)

    @cached_property
    def zones(self) -> Numbered:
        return self.labels("zone")

    @cached_property
    def categories(self) -> Numbered:
        return self.labels("category")

    @cached_property
    def _row_of_id(self) -> dict[str, int]:
        return {place_id: row for row, place_id in enumerate(self.ids)}

    def rows(self, ids: Iterable[str]) -> Ints:
        """Return the row of each ID, or −1 for an unknown one."""
        return np.fromiter(map(self._row_of_id.get, ids, repeat(-1)), np.int32)

    def rows_of(self, other: "Places") -> Ints:
        """Return the row here of each of the other catalogue's places, or −1."""
        own, theirs = self.table["place_id"], other.table["place_id"]
        if own.equals(theirs):
            return np.arange(len(self), dtype=np.int32)
        return np.array(pc.index_in(theirs, own).fill_null(-1).to_numpy())

    def changed_since(self, earlier: "Places") -> Bools:
        """Return which places are new or edited. Closing or reopening one is no edit."""
        rows = earlier.rows_of(self)
        is_changed, before = rows < 0, pa.array(rows, mask=rows < 0)
        for name in set(SCHEMA.names) - {"place_id", "closed"}:
            now, then = self.table[name], earlier.table[name].take(before)
            is_changed |= np.array(pc.coalesce(pc.not_equal(now, then), pc.xor(now.is_null(), then.is_null())))
        return is_changed

    def with_column(self, column: str, values: Sequence[str] | Bools) -> "Places":
        """Return the catalogue with other values in one column. An empty text is a missing value."""
        given = values if isinstance(values, np.ndarray) else [value or None for value in values]
        return Places(
            self.table.set_column(SCHEMA.names.index(column), column, pa.array(given, SCHEMA.field(column).type))
        )

    def text(self, column: str) -> list[str]:
        """Return a text column, with "" where a value is missing."""
        return [value or "" for value in self.table[column].to_pylist()]

    def numbers(self, column: str) -> Floats:
        """Return a number column, with NaN where a value is missing."""
        return np.array(self.table[column].to_numpy(), np.float64)

    def labels(self, column: str) -> Numbered:
        encoded = self.table[column].dictionary_encode("encode").combine_chunks()
        found = [value or "" for value in encoded.dictionary.to_pylist()]
        names = sorted(set(found))
        number_of = {name: number for number, name in enumerate(names)}
        return Numbered(np.array([number_of[value] for value in found], np.int32)[np.asarray(encoded.indices)], names)
