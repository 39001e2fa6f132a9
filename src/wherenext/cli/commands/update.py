"""`wherenext update`"""

from pathlib import Path
from typing import Annotated

import typer

from wherenext.cli.reading import ColumnOption, DatesOption, EncodingOption, SkipBadRowsOption, reading_from
from wherenext.cli.starting import without_collecting
from wherenext.cli.tokenizing import VectorsOption
from wherenext.errors import InputError


def update(
    model: Annotated[Path, typer.Argument(help="The model folder, which is changed in place.")],
    places: Annotated[Path | None, typer.Option(metavar="FILE", help="Places to add or edit.")] = None,
    visits: Annotated[Path | None, typer.Option(metavar="FILE", help="Visits to append.")] = None,
    close: Annotated[list[str] | None, typer.Option(metavar="ID", help="Never recommend it. Repeatable.")] = None,
    reopen: Annotated[list[str] | None, typer.Option(metavar="ID", help="Undo a closure. Repeatable.")] = None,
    forget_user: Annotated[
        list[str] | None, typer.Option(metavar="U", help="Erase this user's visits for good. Repeatable.")
    ] = None,
    vectors: VectorsOption = None,
    column: ColumnOption = None,
    encoding: EncodingOption = None,
    dates: DatesOption = None,
    skip_bad_rows: SkipBadRowsOption = None,
) -> None:
    """Change a model's places, visits or users without retraining. A running server picks it up."""
    if not (places or visits or close or reopen or forget_user):
        raise InputError("There is nothing to update. Give --places, --visits, --close, --reopen or --forget-user.")
    reading = reading_from(column, encoding, dates, skip_bad_rows)

    with without_collecting():
        from wherenext.recommender.updating import update as run

    changes = {"close": close or (), "reopen": reopen or (), "forget_users": forget_user or ()}
    run(model, places=places, visits=visits, vectors=vectors, reading=reading, **changes)
