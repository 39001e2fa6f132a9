"""Text as hashed character n-grams, which need no word list and so work in any script."""

import unicodedata
from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from wherenext.arrays import Floats, Ints, compiled, offsets

BUCKETS = 1 << 20
LONGEST_GRAM = 3
TEXTS_PER_BLOCK = 1 << 14
SPACE = ord(" ")

# Marks that writers leave out at will: Latin, Greek and Cyrillic accents, Hebrew points and Arabic vowels.
# Other marks, such as Thai and Devanagari vowels or Japanese voicing, spell a different word.
OPTIONAL_MARKS = (range(0x300, 0x370), range(0x591, 0x5C8), range(0x64B, 0x653), range(0xFE00, 0xFE10))
# Unicode does not decompose these letters, and an apostrophe does not end a word.
RESPELLED = {"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "'": "", "’": ""}


class _Folding(dict[int, str]):
    """A table for `str.translate` that works out each character when it first appears."""

    def __missing__(self, code: int) -> str:
        kind = unicodedata.category(chr(code))
        if kind == "Cf" or (kind == "Mn" and any(code in marks for marks in OPTIONAL_MARKS)):
            self[code] = ""
        else:
            self[code] = " " if kind[0] in "PZC" else chr(code)
        return self[code]


_FOLDING = _Folding({ord(letter): plain for letter, plain in RESPELLED.items()})


def fold(text: str) -> str:
    """Return the words of a text without case, accents, width or punctuation: "Joe’s ＣＡＦÉ!" gives "joes cafe"."""
    plain = unicodedata.normalize("NFKD", text).casefold().translate(_FOLDING)
    return " ".join(unicodedata.normalize("NFC", plain).split())


def count_grams(texts: Sequence[str]) -> csr_array:
    """Return how often each text holds each 1- to 3-gram, as float32 [N, BUCKETS]. Columns are in no order.

    Texts are folded first. A gram may begin or end with a word's boundary, but never spans two words.
    """
    blocks = [_count_block(texts[at : at + TEXTS_PER_BLOCK]) for at in range(0, len(texts) or 1, TEXTS_PER_BLOCK)]
    counts, buckets, lengths = (np.concatenate(parts) for parts in zip(*blocks, strict=True))
    # SciPy widens both index arrays to the wider of the two.
    bounds = offsets(lengths).astype(np.int32 if len(buckets) < 1 << 31 else np.int64)
    return csr_array((counts, buckets, bounds), shape=(len(texts), BUCKETS))


def _count_block(texts: Sequence[str]) -> tuple[Floats, Ints, Ints]:
    padded = [f" {fold(text)} " for text in texts]
    letters = np.frombuffer("".join(padded).encode("utf-32-le"), np.uint32)
    return _count(letters, offsets(np.array([len(text) for text in padded], np.int64)))


@compiled
def _count(letters: Ints, bounds: Ints) -> tuple[Floats, Ints, Ints]:
    """Return the count and the bucket of each text's distinct grams, and how many each text has."""
    counts = np.empty(LONGEST_GRAM * len(letters), np.float32)
    buckets = np.empty(LONGEST_GRAM * len(letters), np.int32)
    lengths = np.empty(len(bounds) - 1, np.int64)
    # Where each bucket was last written, plus one. Older texts' entries lie before `first`, so none needs clearing.
    written_at = np.zeros(BUCKETS, np.uint32)
    filled = 0
    for text in range(len(lengths)):
        first = filled
        for start in range(bounds[text], bounds[text + 1]):
            mixed = np.uint64(0)
            for end in range(start, min(start + LONGEST_GRAM, bounds[text + 1])):
                mixed = (mixed ^ (mixed >> np.uint64(29)) ^ np.uint64(letters[end])) * np.uint64(0x9E3779B97F4A7C15)
                at_boundary = letters[end] == SPACE
                if at_boundary and (end == start or letters[end - 1] == SPACE):
                    continue
                bucket = (mixed >> np.uint64(44)) % np.uint64(BUCKETS)
                if written_at[bucket] <= first:
                    counts[filled], buckets[filled] = 0, bucket
                    filled += 1
                    written_at[bucket] = filled
                counts[written_at[bucket] - 1] += 1
                if at_boundary:
                    break
        lengths[text] = filled - first
    return counts[:filled].copy(), buckets[:filled].copy(), lengths
