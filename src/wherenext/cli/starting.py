"""A quicker start for the commands that are over in seconds."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def without_collecting() -> Iterator[None]:
    """Spare the garbage collector the half million lasting objects that PyTorch and Numba make as they load."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
