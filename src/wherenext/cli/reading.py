"""The options of every command that reads a table."""

from pathlib import Path
from typing import Annotated, Any

import typer

from wherenext.config.reading import Reading
from wherenext.errors import InputError

ColumnOption = Annotated[
    list[str] | None,
    typer.Option(
        "--column", metavar="FIELD=NAME", help="The column that holds a field, such as place_id=shop. Repeatable."
    ),
]
EncodingOption = Annotated[
    str | None, typer.Option("--encoding", metavar="NAME", help="The encoding of text files, if not UTF-8.")
]
DatesOption = Annotated[
    str | None, typer.Option("--dates", metavar="day-first|month-first", help="How to read dates such as 03/04/2012.")
]
SkipBadRowsOption = Annotated[
    Path | None,
    typer.Option("--skip-bad-rows", metavar="FILE.csv", help="Skip bad rows and write them here, with reasons."),
]


def reading_from(
    column: list[str] | None,
    encoding: str | None,
    dates: str | None,
    skip_bad_rows: Path | None,
    base: Reading | None = None,
) -> Reading:
    """Return `base`, which a config file may have set, with the given options laid over it."""
    base = base or Reading()
    columns: dict[str, Any] = {}
    for pair in column or []:
        field, equals, name = pair.partition("=")
        if not equals:
            raise InputError(f'--column takes FIELD=NAME, such as --column place_id=shop, but got "{pair}".')
        columns.setdefault(field.strip(), []).append(name)
    return Reading.of(
        {
            "columns": base.columns | columns,
            "encoding": encoding or base.encoding,
            "dates": dates or base.dates,
            "skip_bad_rows": skip_bad_rows or base.skip_bad_rows,
        }
    )
