"""Guards for all that writes files: no input is overwritten, and a new folder appears whole or not at all."""

import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from wherenext.errors import InputError


def refuse_overwriting(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse an output that is, or lies inside, an input or an earlier output."""
    taken = [path for path in inputs if path]
    for output in filter(None, outputs):
        for other in taken:
            if output.resolve().is_relative_to(other.resolve()):
                raise InputError(f"Writing {output} would change {other}, which is also in use. Choose another path.")
        taken.append(output)


def check_vacant(folder: Path) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and was left alone. Name a new or empty folder.")


@contextmanager
def new_folder(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, which becomes `folder` if the block succeeds. What is written beside it is removed."""
    check_vacant(folder)
    folder = folder.resolve()
    draft = folder.with_name(f".{folder.name}.{secrets.token_hex(4)}.draft")
    (draft / "whole").mkdir(parents=True)
    try:
        yield draft / "whole"
        if folder.exists():
            folder.rmdir()
        (draft / "whole").rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
