"""Writing files so that a failure harms nothing, and so that text stays text in a spreadsheet."""

import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from wherenext.errors import InputError

# Text that already starts with apostrophes gets one more, so that taking one off always restores it.
FORMULA = r"'*[=+\-@\t\r]"
NEGATIVE_NUMBER = r"^-\d+(\.\d+)?$"


@contextmanager
def replacing(path: str | Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `path` only if the block succeeds."""
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file to write.")
    if path.exists() and not path.is_file():  # A pipe or a device, such as /dev/stdout.
        yield path
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{secrets.token_hex(4)}.{path.name}")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_csv(table: pa.Table, path: str | Path) -> None:
    """Write UTF-8 CSV, gzipped if the name ends in .gz. An apostrophe guards text that would run as a formula."""
    columns = [_guard(column) if _is_text(column.type) else column for column in table.columns]
    texts = (column for column in columns if column.type == pa.string())
    needs_quotes = any(pc.any(pc.match_substring_regex(text, '[,;"\t\r\n]')).as_py() for text in texts)
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="needed" if needs_quotes else "none")
    with replacing(path) as draft, draft.open("wb") as file:
        packing = "gzip" if draft.suffix.lower() == ".gz" else None
        with pa.output_stream(file, compression=packing) as stream:
            stream.write(f"{','.join(table.column_names)}\n".encode())
            pyarrow.csv.write_csv(pa.table(columns, table.column_names), stream, options)


def unguard(text: pa.Array) -> pa.Array:
    """Take off the apostrophe that `write_csv` puts before a formula."""
    return pc.replace_substring_regex(text, f"^'({FORMULA})", r"\1")


def _guard(column: pa.ChunkedArray) -> pa.ChunkedArray:
    text = column.cast(pa.string())
    return pc.if_else(
        pc.match_substring_regex(text, NEGATIVE_NUMBER), text, pc.replace_substring_regex(text, f"^({FORMULA})", r"'\1")
    )


def _is_text(kind: pa.DataType) -> bool:
    return kind in (pa.string(), pa.large_string(), pa.string_view()) or bool(pa.types.is_dictionary(kind))
