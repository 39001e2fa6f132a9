"""Threads that each take a block of rows through every step while it is in their cache."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from math import ceil
from typing import TypeVar

from wherenext.arrays import Floats
from wherenext.progress import track
from wherenext.sid.nearest import Search, fastest_search
from wherenext.threads import Threads

LARGE_JOB = 2e9
"""Multiplications in one pass, from which a job is worth a progress bar and the import of PyTorch."""
BLOCK_ROWS = 2048
FEW_DIMENSIONS = 16

Result = TypeVar("Result")


@dataclass(frozen=True)
class Workers:
    pool: ThreadPoolExecutor
    search_type: type[Search]
    is_large: bool

    def search(self, centroids: Floats) -> Search:
        # In a few dimensions, as for positions, the product costs little and int8 cannot tell a city's areas apart.
        return (Search if centroids.shape[1] < FEW_DIMENSIONS else self.search_type)(centroids)

    def map(self, work: Callable[[slice], Result], count: int, block: int = BLOCK_ROWS) -> Iterator[Result]:
        """Yield `work` for each block of `count` rows, in order. The blocks do not depend on the number of threads."""
        blocks = [slice(start, min(start + block, count)) for start in range(0, count, block)]
        return map(work, blocks) if len(blocks) == 1 else self.pool.map(work, blocks)

    def run(self, work: Callable[[slice], None], count: int, label: str) -> None:
        for _ in self.track(self.map(work, count), label, ceil(count / BLOCK_ROWS)):
            pass

    def track(self, items: Iterable[Result], label: str, total: int) -> Iterable[Result]:
        return track(items, label, total) if self.is_large else items


@contextmanager
def start_workers(multiplications: float) -> Iterator[Workers]:
    """Start as many threads as the numeric libraries may use, so `OMP_NUM_THREADS` sets their number."""
    is_large = multiplications >= LARGE_JOB
    search = fastest_search() if is_large else Search
    threads = Threads()
    count = min((library["num_threads"] for library in threads.libraries.info()), default=os.cpu_count() or 1)
    with threads.libraries.select(user_api="blas").limit(limits=1), threads.pool(count) as pool:
        yield Workers(pool, search, is_large)
