"""CSV and TSV, and the search for a header that workbooks share."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from wherenext.config.reading import Reading
from wherenext.data.tables.limits import LONGEST_FIELD, Bytes, check_columns, check_lines
from wherenext.data.tables.names import KNOWN, key
from wherenext.data.tables.sheet import Sheet
from wherenext.data.tables.text import for_arrow
from wherenext.errors import InputError

SEPARATORS = ",;\t|"
HEAD_ROWS = 30
HEAD_BYTES = 1 << 16
BATCH_ROWS = 50_000


def read_delimited(name: str, text: Bytes, reading: Reading, header: list[str] | None) -> Sheet:
    """Read a table with any usual separator, from its header on. A file with tabs and no header is given one."""
    check_lines(name, text)
    separator, rows_above = "\t", 0
    lines = text[:HEAD_BYTES].splitlines(keepends=True)[:HEAD_ROWS]
    if header is None:
        heads = {
            mark: [
                next(csv.reader([line.decode(errors="ignore")], delimiter=mark, skipinitialspace=True))
                for line in lines
            ]
            for mark in SEPARATORS
        }
        separator = max(heads, key=lambda mark: find_header(heads[mark], reading)[0])
        rows_above = find_header(heads[separator], reading)[1] + 1
        header = heads[separator][rows_above - 1]
    check_columns(name, len(header))
    start = sum(map(len, lines[:rows_above]))
    if (table := _read_regular(name, text, start, separator, header)) is not None:
        return Sheet(name, table, rows_above + 1, is_csv=True)
    return from_rows(name, header, _split(name, text[start:], separator, rows_above + 1), rows_above + 1, is_csv=True)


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
    check_columns(name, len(header))
    header, rows = header or [""], iter(rows)
    width = len(header)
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
    rule, fix = f"must have the {needed} fields of the header", "Put quotes around a value that holds the separator."
    table = pa.Table.from_batches(batches, schema)
    return Sheet(name, table, first_row, is_csv, (np.array(malformed, bool), rule, fix))


def _read_regular(name: str, text: Bytes, start: int, separator: str, header: Sequence[str]) -> pa.Table | None:
    """Read a file with one full row on each line, many times faster than `_split`. Return None for any other."""
    has_quotes = text.find(b'"') >= 0
    if has_quotes and text.find(f'{separator} "'.encode()) >= 0:
        return None
    try:
        table = pyarrow.csv.read_csv(
            for_arrow(name, text)[start:],
            pyarrow.csv.ReadOptions(column_names=header, block_size=4 << 20),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(header, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    # Arrow lets a quote that is never closed swallow the lines below it.
    swallowed = has_quotes and len(table) != text[start:-1].count(b"\n") + 1
    return None if swallowed else table


def _split(name: str, text: Bytes, separator: str, first_row: int) -> Iterator[list[str]]:
    lines = io.TextIOWrapper(io.BytesIO(text), "utf-8", newline="")
    rows_read = 0
    try:
        for row in csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True):
            yield row
            rows_read += 1
    except csv.Error as error:
        raise InputError(
            f"{name}: row {first_row + rows_read:,} has a stray quote, or a value over the limit of "
            f"{LONGEST_FIELD >> 10} KiB ({error}).\n"
            'Put such a value in quotes and double the quotes inside it: "12"" pizza".'
        ) from None
