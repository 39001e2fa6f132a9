"""`wherenext serve`"""

import os
from pathlib import Path
from typing import Annotated

import typer

from wherenext.errors import needs_extra


def serve(
    model: Annotated[Path, typer.Argument(help="The model folder. A new model in it takes over by itself.")],
    host: Annotated[str, typer.Option(help="Any other than loopback needs WHERENEXT_TOKEN to be set.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
) -> None:
    """Answer requests over HTTP, with an explorer at /."""
    with needs_extra("serve", "The server"):
        from wherenext.server.app import serve as run

    # As an option, the token would show in every list of processes.
    run(model, host, port, os.environ.get("WHERENEXT_TOKEN") or None)
