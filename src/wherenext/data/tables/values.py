"""Cells as IDs, text and numbers. Work on text is done once for each distinct value."""

import unicodedata
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from wherenext.arrays import Bools, Floats, Ints, renumbered
from wherenext.data.tables.cells import cell_text
from wherenext.data.visits import NONE
from wherenext.data.write import unguard

NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
MISSING = pa.array(["", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "-", r"\n"])


@dataclass(frozen=True)
class Labels:
    """A column of text as positions in its sorted distinct values, with NONE for an empty cell."""

    codes: Ints
    values: pa.Array

    def column(self) -> pa.Array:
        return self.values.take(pa.array(self.codes, mask=self.codes == NONE))

    def where(self, of_value: Bools) -> Bools:
        """Return the rows whose value is marked."""
        return np.append(of_value, False)[self.codes] if of_value.any() else np.zeros(len(self.codes), bool)

    def find_in(self, others: pa.ChunkedArray) -> Ints:
        """Return each row's position in `others`, or NONE."""
        found = pc.index_in(self.values, others.combine_chunks()).fill_null(NONE).to_numpy()
        return np.append(found, np.int32(NONE))[self.codes]

    def take(self, rows: Ints) -> "Labels":
        """Return these rows, and only the values that they use."""
        codes, is_used = renumbered(self.codes.take(rows), len(self.values))
        return Labels(codes, self.values if is_used.all() else self.values.filter(is_used))


def to_labels(column: pa.ChunkedArray, is_csv: bool, is_id: bool) -> Labels:
    """Return trimmed text. An ID is otherwise untouched; other text is tidied so that like values are equal."""
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    encoded = column.dictionary_encode().combine_chunks()
    text = pc.utf8_trim_whitespace(_as_text(encoded.dictionary))
    text = unguard(text) if is_csv else text
    text = text if is_id else _tidy(text)
    values = pc.unique(text.filter(pc.not_equal(text, ""))).sort()
    codes = pc.index_in(text, values).take(encoded.indices).fill_null(NONE)
    return Labels(codes.to_numpy(), values)


def to_numbers(column: pa.ChunkedArray) -> tuple[Floats, Bools]:
    """Return the numbers, with NaN where there is none, and which cells hold something other than a number."""
    try:
        column[:100].cast(pa.float64(), safe=False)  # A cast that fails is slow, so try a few rows first.
        numbers = np.array(column.cast(pa.float64(), safe=False).to_numpy())
        unreadable = np.isinf(numbers)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        text = pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null("")
        text = pc.replace_substring(pc.replace_substring(text, "−", "-"), ",", ".")
        numbers = np.array(pc.if_else(matches(text, NUMBER), text, None).cast(pa.float64()).to_numpy())
        unreadable = ~np.isfinite(numbers) & ~is_missing(text)
    numbers[unreadable] = np.nan
    return numbers, unreadable


def matches(text: pa.Array | pa.ChunkedArray, pattern: str) -> Bools:
    return np.array(pc.match_substring_regex(text, pattern).fill_null(False), bool)


def is_missing(text: pa.Array | pa.ChunkedArray) -> Bools:
    """Return which cells are empty or hold one of the usual words for that. Never asked of an ID or a name."""
    return np.array(pc.is_in(pc.utf8_lower(text.fill_null("")), MISSING), bool)


def _as_text(values: pa.Array) -> pa.Array:
    if pa.types.is_floating(values.type):  # pandas turns whole numbers into floats as soon as one is missing.
        return pa.array(map(cell_text, values.to_pylist()), pa.string())
    return values.cast(pa.string())


def _tidy(text: pa.Array) -> pa.Array:
    unusual = pc.invert(pc.string_is_ascii(text))
    composed = [unicodedata.normalize("NFC", value) for value in text.filter(unusual).to_pylist()]
    text = pc.replace_with_mask(text, unusual, pa.array(composed, pa.string()))
    text = pc.replace_substring(pc.replace_substring(text, "’", "'"), " – ", " - ")
    text = pc.replace_substring_regex(text, r"\x1b\[[0-9;]*m", "")
    return pc.utf8_trim_whitespace(pc.replace_substring_regex(text, r"[\pZ\p{Cc}]+", " "))
