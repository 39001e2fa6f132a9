"""Threads that each take a part of a job, in place of those that the numeric libraries start inside one operation."""

import ctypes
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

from threadpoolctl import LibController, ThreadpoolController


class Threads:
    """It knows the libraries that were loaded when it was made. Their limits are each calling thread's own."""

    def __init__(self) -> None:
        self.libraries = ThreadpoolController()
        openmp = self.libraries.select(user_api="openmp").lib_controllers
        self._swaps: list[Callable[[int], int]] = [partial(_swap_limit, library) for library in openmp]
        self._torch = sys.modules.get("torch")
        # Once given a number, the MKL inside PyTorch no longer follows OpenMP. threadpoolctl does not find it there.
        if self._torch and (swap := getattr(ctypes.CDLL(self._torch._C.__file__), "MKL_Set_Num_Threads_Local", None)):
            self._swaps.append(swap)

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Run the block on the calling thread only. Waking others costs more than a small operation does."""
        before = self._start_no_more()
        try:
            yield
        finally:
            for swap, limit in zip(self._swaps, before, strict=True):
                swap(limit)

    @contextmanager
    def pool(self, threads: int) -> Iterator[ThreadPoolExecutor]:
        """Yield a pool whose threads each work alone. What has not begun at the exit is dropped."""
        pool = ThreadPoolExecutor(threads, initializer=self._start_no_more)
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)

    def _start_no_more(self) -> list[int]:
        if self._torch:
            # PyTorch sets a thread's limits on first use, and would undo ours.
            self._torch.get_num_threads()
        return [swap(1) for swap in self._swaps]


def _swap_limit(library: LibController, limit: int) -> int:
    before: int = library.get_num_threads()
    library.set_num_threads(limit)
    return before
