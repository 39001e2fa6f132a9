"""The options of every command that fits a tokenizer."""

from pathlib import Path
from typing import Annotated, get_args

import typer

from wherenext.config.tokenizing import TokenizerName, Tokenizing
from wherenext.errors import InputError

TokenizerOption = Annotated[
    str | None,
    typer.Option(
        "--tokenizer", metavar="NAME", help=f"{', '.join(get_args(TokenizerName))}. Default: {Tokenizing().name}."
    ),
]
CodesOption = Annotated[
    str | None,
    typer.Option("--codes", metavar="32,32,32", help="Codes at each level. By default they grow with the catalogue."),
]
EncoderOption = Annotated[
    str | None, typer.Option("--encoder", metavar="NAME", help="ngram (default), or an embedding model.")
]
VectorsOption = Annotated[
    Path | None, typer.Option("--vectors", metavar="X.npy", help="Your own vectors: a row for each row of the places.")
]


def parse_codes(text: str | None) -> tuple[int, ...] | None:
    try:
        return None if text is None else tuple(int(size) for size in text.split(","))
    except ValueError:
        raise InputError(f'--codes takes a number for each level, such as 32,32,32, but got "{text}".') from None
