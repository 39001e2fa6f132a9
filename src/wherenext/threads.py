"""Threads that each take a part of a job, in place of those that the numeric libraries start inside one operation."""

import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from threadpoolctl import ThreadpoolController


class Threads:
    """It knows the libraries that were loaded when it was made. OpenMP's limit is each calling thread's own."""

    def __init__(self) -> None:
        self.libraries = ThreadpoolController()
        self._openmp = self.libraries.select(user_api="openmp").lib_controllers

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Run the block on the calling thread only. Waking others costs more than a small operation does."""
        before = self._start_no_more()
        try:
            yield
        finally:
            for library, limit in zip(self._openmp, before, strict=True):
                library.set_num_threads(limit)

    @contextmanager
    def pool(self, threads: int) -> Iterator[ThreadPoolExecutor]:
        """Yield a pool whose threads each work alone. What has not begun at the exit is dropped."""
        pool = ThreadPoolExecutor(threads, initializer=self._start_no_more)
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)

    def _start_no_more(self) -> list[int]:
        if torch := sys.modules.get("torch"):
            # PyTorch sets a thread's limit on first use, and would undo ours.
            torch.get_num_threads()
        before = [library.get_num_threads() for library in self._openmp]
        for library in self._openmp:
            library.set_num_threads(1)
        return before
