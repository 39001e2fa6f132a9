"""Replies as tables for people to read."""

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from wherenext.data.request import Reply
from wherenext.progress import log

UNWRAPPED = 10_000


def show_reply(reply: Reply) -> None:
    table = Table("place", "name", "category", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.add_column("km", justify="right")
    table.add_column("score", justify="right")
    if any(place.reason for place in reply.places):
        table.add_column("reason")
    table.columns[0].overflow = "fold"
    for place in reply.places:
        distance = "" if place.distance_km is None else f"{place.distance_km:.2f}"
        cells = place.place_id, place.name, place.category, distance, f"{place.score:#.3g}", place.reason
        table.add_row(*map(_plain, cells[: len(table.columns)]))
    if reply.places:
        console = Console()
        # A pipe has no width, and whoever reads it wants each place on one line.
        console.width = console.width if console.is_terminal else UNWRAPPED
        console.print(table)
    for note in reply.notes:
        log.info("Note: %s", note)


def _plain(text: str | None) -> Text:
    """Return text that neither Rich nor the terminal will take for a command."""
    return Text("".join(letter if letter.isprintable() else " " for letter in text or ""))
