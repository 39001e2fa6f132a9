"""CSV and TSV, and the search for a header that workbooks share."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from wherenext.config.reading import Reading
from wherenext.data.tables.limits import LONGEST_FIELD, MOST_COLUMNS, check_lines
from wherenext.data.tables.names import KNOWN, key
from wherenext.data.tables.sheet import Sheet
from wherenext.errors import InputError

SEPARATORS = ",;\t|"
HEAD_ROWS = 30
HEAD_BYTES = 1 << 16
BATCH_ROWS = 50_000


def read_delimited(name: str, text: bytes, reading: Reading) -> Sheet:
    check_lines(name, text)
    lines = [line.decode(errors="ignore") for line in text[:HEAD_BYTES].splitlines()[:HEAD_ROWS]]
    heads = {mark: [next(csv.reader([line], delimiter=mark, skipinitialspace=True)) for line in lines] for mark in SEPARATORS}
    separator = max(heads, key=lambda mark: find_header(heads[mark], reading)[0])
    _, top = find_header(heads[separator], reading)
    header = heads[separator][top]
    if len(header) > MOST_COLUMNS:
        raise InputError(f"{name}: row {top + 1} has more than the limit of {MOST_COLUMNS:,} columns. Is this a table?")
    start = sum(map(len, text[:HEAD_BYTES].splitlines(keepends=True)[: top + 1]))
    if (table := _read_regular(text, start, separator, header)) is not None:
        return Sheet(name, table, top + 2, is_csv=True)
    return from_rows(name, header, _split(name, text[start:], separator, top + 2), top + 2, is_csv=True)


def find_header(rows: Sequence[Sequence[str]], reading: Reading) -> tuple[tuple[int, int], int]:
    """Return a score for the likeliest header, and its position: the first row with the most names that we know."""
    known = KNOWN | {key(name) for field in reading.columns for name in reading.named(field) if name}
    scores = [(len(known.intersection(map(key, row))), sum(bool(cell.strip()) for cell in row)) for row in rows]
    best = max(scores, default=(0, 0))
    # One known word may just be a value, and proves nothing against a full row above it.
    likely = (at for at, (names, width) in enumerate(scores) if (names == best[0] if best[0] > 1 else width >= best[1]))
    return best, next(likely, 0)


def from_rows(name: str, header: Sequence[str], rows: Iterable[list[str]], first_row: int, is_csv: bool) -> Sheet:
    """Gather rows of any length. Empty cells past the last named column do not count."""
    width, rows = len(header), iter(rows)
    needed = max((at + 1 for at, cell in enumerate(header) if cell.strip()), default=0)
    schema = pa.schema([(cell, pa.string()) for cell in header])
    batches, malformed = [], []
    while batch := list(islice(rows, BATCH_ROWS)):
        for row in batch:
            malformed.append(is_csv and (len(row) < needed or any(map(str.strip, row[width:]))))
            if len(row) != width:
                rest = ",".join(row[width - 1 :]) if malformed[-1] else "".join(row[width - 1 : width])
                row[:] = [*(row + [""] * width)[: width - 1], rest]
        batches.append(pa.record_batch(list(zip(*batch, strict=True)), schema=schema))
    return Sheet(name, pa.Table.from_batches(batches, schema), first_row, is_csv, np.array(malformed, bool))


def _read_regular(text: bytes, start: int, separator: str, header: Sequence[str]) -> pa.Table | None:
    """Read a file with one full row on each line, many times faster than `_split`. Return None for any other."""
    has_quotes = b'"' in text
    if has_quotes and f'{separator} "'.encode() in text:
        return None
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(text)[start:],
            pyarrow.csv.ReadOptions(column_names=header, block_size=4 << 20),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(header, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    # Arrow lets a quote that is never closed swallow the lines below it.
    swallowed = has_quotes and len(table) != text.count(b"\n", start) + (not text.endswith(b"\n"))
    return None if swallowed else table


def _split(name: str, text: bytes, separator: str, first_row: int) -> Iterator[list[str]]:
    lines = io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="")
    rows_read = 0
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            yield row
            rows_read += 1
    except csv.Error as error:
        raise InputError(
            f"{name}: row {first_row + rows_read:,} has a stray quote, or a value over the limit of "
            f'{LONGEST_FIELD >> 10} KiB ({error}).\nPut such a value in quotes and double the quotes inside it: "12"" pizza".'
        ) from None
