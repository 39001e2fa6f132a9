"""Single typed values as text. Requests need this too, so it imports nothing heavy."""

from datetime import date
from typing import Any

from wherenext.errors import InputError

INEXACT = 2.0**53
ID_RULE = "an ID must be text or a number, and not missing or a float so large that it has lost digits"


def cell_text(cell: Any) -> str:
    """Return a typed cell as its owner would write it: 7.0 is 7, and a date is ISO."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, date) else "" if cell is None else str(cell)


def unfloated(given: Any) -> Any:
    """Return a float ID as the text that it is in a table, and any other as it is."""
    if not isinstance(given, float):
        return given
    if not abs(given) < INEXACT:
        raise InputError(f"Cannot use {given}: {ID_RULE}.")
    return cell_text(given)
