"""The errors that wherenext raises on purpose. Each message names the cause and the fix."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from pydantic import ValidationError
from pydantic_core import ErrorDetails

MOST_FAULTS_SHOWN = 3


class WherenextError(Exception):
    """Something the user can put right. The command prints the message and exits with code 2."""


class InputError(WherenextError, ValueError):
    """A table, request or setting is not acceptable."""


class ModelError(WherenextError):
    """A model folder cannot be read or written."""


class ServiceError(WherenextError):
    """An endpoint or a model hub failed."""


class MissingExtraError(WherenextError, ImportError):
    """A feature needs packages that are not installed."""


@contextmanager
def needs_extra(extra: str, feature: str) -> Iterator[None]:
    """Turn a failed import inside the block into the command that installs `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f'{feature} needs the "{extra}" extra ({error.name} is not installed).\n'
            f'Run this in your clone of wherenext: pip install ".[{extra}]"'
        ) from error


def explain(error: ValidationError, advise: Callable[[ErrorDetails], str | None] = lambda _: None) -> str:
    """Return pydantic's findings as one short line that names each key, with any advice on what would work."""
    faults = []
    for fault in error.errors(include_url=False)[:MOST_FAULTS_SHOWN]:
        key = ".".join(str(part) for part in fault["loc"])
        reason = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"].removeprefix("Value error, ")
        reason += f" ({advice})" if (advice := advise(fault)) else ""
        faults.append(f'"{key}": {reason}' if key else reason)
    return "; ".join(faults)
