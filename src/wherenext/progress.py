"""Progress for long work, on standard error: a bar in a terminal, occasional lines anywhere else."""

import logging
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.markup import escape
from rich.progress import track as track_with_bar

SECONDS_BETWEEN_LINES = 20

Item = TypeVar("Item")

log = logging.getLogger("wherenext")
console = Console(stderr=True)


def track(items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
    """Yield `items`, showing how far the work has come. `log.setLevel("ERROR")` silences it."""
    if not log.isEnabledFor(logging.WARNING):
        yield from items
    elif console.is_terminal or console.is_jupyter:
        yield from track_with_bar(items, escape(label), total, console=console, transient=True)
    else:
        last_line = time.monotonic()
        for done, item in enumerate(items):
            if time.monotonic() - last_line > SECONDS_BETWEEN_LINES:
                console.out(f"{label}: {done:,}" + (f" of {total:,}" if total else ""), highlight=False)
                last_line = time.monotonic()
            yield item
