"""The entry point: gathers the commands and turns expected errors into one message and exit code 2."""

import atexit
import gc
import importlib
import logging
import pkgutil
import sys

import typer

from wherenext.cli import commands
from wherenext.errors import WherenextError
from wherenext.progress import console, log

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)


@app.callback()
def introduce() -> None:
    """Local recommendation: a table of places and a log of visits in, reachable places out."""


# Each module of `commands` holds one command, as a function of the module's own name.
for module in pkgutil.iter_modules(commands.__path__):
    app.command()(getattr(importlib.import_module(f"{commands.__name__}.{module.name}"), module.name))


class ConsoleHandler(logging.Handler):
    """Prints above a live progress bar, and never reads a message as markup."""

    def emit(self, record: logging.LogRecord) -> None:
        console.out(record.getMessage(), highlight=False)


def main() -> None:
    log.addHandler(ConsoleHandler())
    log.setLevel(logging.INFO)
    log.propagate = False
    # Otherwise Python takes a third of a second to collect PyTorch's modules as the process ends.
    atexit.register(gc.freeze)
    try:
        app()
    except (WherenextError, OSError) as error:
        console.out(str(error), highlight=False)
        sys.exit(2)
