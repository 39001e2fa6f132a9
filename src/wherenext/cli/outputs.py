"""A guard for every command that writes files."""

from collections.abc import Iterable
from pathlib import Path

from wherenext.errors import InputError


def refuse_overwriting(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse an output that is, or lies inside, an input or an earlier output."""
    taken = [path for path in inputs if path]
    for output in filter(None, outputs):
        for other in taken:
            if output.resolve().is_relative_to(other.resolve()):
                raise InputError(
                    f"Writing {output} would change {other}, which this command also uses. Choose another path."
                )
        taken.append(output)
