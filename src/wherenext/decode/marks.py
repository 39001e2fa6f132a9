"""Sets that hold much of a catalogue, as a bit for each place in the trie's order."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

from wherenext.arrays import Bools, Ints, compiled
from wherenext.decode.eligible import Eligible, Leaves, Selection

NOTHING = Selection(np.empty(0, np.int64), inverted=False)
WORD = 64


class Patch(NamedTuple):
    """Some positions, as the words that they fall in and their bits there."""

    words: Ints
    bits: Ints

    @classmethod
    def of(cls, positions: Ints) -> Self:
        word, bit = np.divmod(np.sort(positions), WORD)
        words, starts = np.unique(word, return_index=True)
        return cls(words, np.bitwise_or.reduceat(np.uint64(1) << bit.astype(np.uint64), starts))


class Marks:
    def __init__(self, words: Ints) -> None:
        self._words, self._up_to = words, np.bitwise_count(words).cumsum(dtype=np.int32)

    @classmethod
    def of(cls, is_marked: Bools) -> Self:
        padded = np.append(is_marked, np.zeros(WORD - len(is_marked) % WORD, bool))
        return cls(np.packbits(padded, bitorder="little").view("<u8"))

    def narrowed(self, patches: Iterable[Patch], inside: bool) -> Self:
        """Return the marks that lie in any of the patches, or else those in none."""
        covered = np.zeros_like(self._words)
        for patch in patches:
            covered[patch.words] |= patch.bits
        return type(self)(self._words & (covered if inside else ~covered))

    def between(self, starts: Ints, stops: Ints) -> Ints:
        """Return how many of the positions `starts[i]:stops[i]` are marked."""
        return _between(self._words, self._up_to, starts, stops)


@compiled
def _between(words: Ints, up_to: Ints, starts: Ints, stops: Ints) -> Ints:
    def before(position: int) -> int:
        later, count = words[position // WORD] >> np.uint64(position % WORD), up_to[position // WORD]
        # The compiler makes one instruction of this loop.
        while later:
            later, count = later & (later - np.uint64(1)), count - 1
        return int(count)

    return np.array([before(stops[row]) - before(starts[row]) for row in range(len(starts))])


class Marked(Eligible):
    """Where much of a catalogue is out of reach, shared bits are far smaller than a list for each request."""

    def __init__(self, leaves: Leaves, selections: Sequence[Selection], marked: dict[int, tuple[Marks, Ints]]) -> None:
        """Beyond its selection, a request in `marked` may have the marked places but for the barred rows."""
        self._trie = leaves.trie
        numbers: dict[Marks | None, int] = {None: 0}
        self._marks_of, barred = np.zeros(len(selections), np.int64), [NOTHING] * len(selections)
        for request, (marks, rows) in marked.items():
            self._marks_of[request] = numbers.setdefault(marks, len(numbers))
            if len(rows):
                at = leaves.position[rows]
                barred[request] = Selection(rows[marks.between(at, at + 1) > 0], inverted=False)
        self._marks = list(numbers)
        self._barred = Eligible(leaves, barred) if any(len(each.places) for each in barred) else None
        super().__init__(leaves, selections)

    def under(self, requests: Ints, nodes: Ints) -> Ints:
        counts = super().under(requests, nodes) - (self._barred.under(requests, nodes) if self._barred else 0)
        numbers, first = self._marks_of[requests], self._trie.first_leaf[nodes]
        last = first + self._trie.size[nodes]
        for start, stop in pairwise(np.flatnonzero(np.diff(numbers, prepend=-1, append=-1)).tolist()):
            if marks := self._marks[numbers[start]]:
                counts[start:stop] += marks.between(first[start:stop], last[start:stop])
        return counts
