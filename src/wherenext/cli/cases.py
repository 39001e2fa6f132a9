"""The option of every command that scores later visits."""

from typing import Annotated

import typer

from wherenext.errors import InputError

CasesOption = Annotated[
    str | None,
    typer.Option("--cases", metavar="COLUMN=VALUE", help="Score only these later rows. The others serve as history."),
]


def parse_cases(text: str | None) -> tuple[str, str] | None:
    if text is None:
        return None
    column, equals, value = text.partition("=")
    if not equals:
        raise InputError(f'--cases takes COLUMN=VALUE, such as --cases split=test, but got "{text}".')
    return column, value
