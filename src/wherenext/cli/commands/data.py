"""wherenext data: the public check-in sets."""

from typing import Annotated

import typer


def data(
    name: Annotated[str | None, typer.Argument(help="The set to download. Without it, the sets are listed.")] = None,
    origin: Annotated[
        str | None, typer.Option("--from", metavar="URL_OR_FILE", help="A mirror, or your own copy of the download.")
    ] = None,
) -> None:
    """Download a public set from its publisher, show its terms, and print where its files are cached."""
    from wherenext.data.public import SETS, fetch

    if name is None:
        for key, listed in SETS.items():
            typer.echo(f"{key}: {listed.about}\n  {listed.url}\n  {listed.terms}")
    else:
        typer.echo("\n".join(map(str, fetch(name.lower(), origin))))
