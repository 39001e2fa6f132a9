"""How many requests are answered together, and on how many cores."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

import torch

from wherenext.arrays import even_slices
from wherenext.decode.eligible import Selection
from wherenext.threads import Threads

FEWEST_FOR_A_CORE = 64
MOST_LISTED = 1 << 20
"""Places in the selections of one search. Wide radii would otherwise make a batch as large as many catalogues."""

Item = TypeVar("Item")


class Cores:
    """Gives each core batches of its own, for a network that is too small to share one batch among them."""

    def __init__(self) -> None:
        self._threads, self._has_indexes = Threads(), False

    def map(self, answer: Callable[[slice], Item], count: int, size: int) -> list[Item]:
        cores = min(torch.get_num_threads(), count // FEWEST_FOR_A_CORE)
        if cores <= 1:
            with self._threads.alone():
                return [answer(rows) for rows in even_slices(count, size)]
        if not self._has_indexes:
            # One request goes first, or each thread would build the model's indexes for itself.
            answer(slice(1))
            self._has_indexes = True
        with self._threads.pool(cores) as pool:
            return list(pool.map(answer, even_slices(count, size, cores)))


def batches(items: Iterable[Item], size: int) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def short_runs(selections: Iterable[Selection]) -> Iterator[list[Selection]]:
    """Yield the selections in runs, each ended by the one that takes it past `MOST_LISTED` places."""
    run, listed = [], 0
    for selection in selections:
        run.append(selection)
        listed += len(selection.places)
        if listed > MOST_LISTED:
            yield run
            run, listed = [], 0
    if run:
        yield run
