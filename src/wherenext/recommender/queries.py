"""A first look at each query: mend its typos, and tell the caller when it matches nothing."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from wherenext.describe.grams import fold
from wherenext.generators.matching import COVERAGE, FIELDS, text_index, tidy
from wherenext.generators.seam import Corpus

LEAST_COVERAGE = 0.6
"""A word matches a place whose text holds this share of it."""
LEAST_SIMILARITY = 0.33
"""Between the best cosines that MiniLM gives to nonsense and to ordinary queries, with places centred."""
LETTERS_PER_TYPO = 4.5
"""A word of five letters may have one typo, and a word of nine, two. In a shorter word, one letter is the meaning."""

# In Thai, Lao, Khmer, Burmese, Chinese and Japanese no space marks a word, so any two letters may be one.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
WORDS = re.compile(f"(?=([{UNSPACED}]{{2}}))|([^\\s{UNSPACED}]{{3,}})")
SPELLED_WORDS = re.compile(f"[^\\W\\d{UNSPACED}]{{3,}}")


class Queries:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus

    def vet(self, queries: list[str], notes: list[list[str]]) -> list[str]:
        """Return the queries to search for. One that matches no place's words, meaning or earlier search becomes ""."""
        tidied = {query: tidy(query) for query in set(queries) if query}
        unseen = sorted({text for text in tidied.values() if text and text not in self._corpus.logged_queries})
        singular = {text: SPELLED_WORDS.sub(self._singular, text) for text in unseen}
        instead = {text: SPELLED_WORDS.sub(self._mend, singular[text]) for text in unseen}
        for test in (self._fit_whole, self._fit_by_a_word):
            fits = test([instead[text] for text in unseen]) if unseen else []
            unseen = [text for text, has_match in zip(unseen, fits, strict=True) if not has_match]
        instead |= zip(unseen, self._in_the_catalogues_words(unseen), strict=True)

        vetted = []
        for query, own_notes in zip(queries, notes, strict=True):
            text = tidied.get(query, "")
            found = instead.get(text, text)
            vetted.append(query if text and found == text else found)
            if found != singular.get(text, text) or (query.strip() and not fold(query)):
                own_notes.append(
                    f'Searched for "{found}", since no place has "{query}".'
                    if found
                    else f'Nothing matches "{query}", so these are the usual recommendations.'
                )
        return vetted

    def _singular(self, found: re.Match[str]) -> str:
        """Return an English plural as its singular, if categories are named by that."""
        word = found.group()
        forms = word, word.removesuffix("s"), word.removesuffix("es"), re.sub("ies$", "y", word)
        return next((form for form in forms if form in self._category_words), word)

    def _mend(self, found: re.Match[str]) -> str:
        """Return the catalogue's nearest word with the same first letter, unless some word starts with this one."""
        word, words = found.group(), self._words
        at = bisect_left(words, word)
        if at < len(words) and words[at].startswith(word):
            return word
        alike = words[bisect_left(words, word[0]) : bisect_left(words, chr(ord(word[0]) + 1))]
        typos = min(int(len(word) / LETTERS_PER_TYPO), 2)
        nearest = process.extractOne(word, alike, scorer=OSA.distance, score_cutoff=typos)
        return nearest[0] if nearest else word

    @cached_property
    def _words(self) -> list[str]:
        return sorted(self._words_in(column for columns in FIELDS for column in columns))

    @cached_property
    def _category_words(self) -> set[str]:
        return self._words_in(["category"])

    def _words_in(self, columns: Iterable[str]) -> set[str]:
        texts = {text for column in columns for text in self._corpus.places.text(column)}
        return set(SPELLED_WORDS.findall(fold(" ".join(texts))))

    def _fit_whole(self, texts: list[str]) -> list[bool]:
        matches = text_index(self._corpus.places).match(texts)
        coverages = np.split(matches.measures[:, COVERAGE], matches.starts[1:-1])
        return [coverage.max(initial=0) >= LEAST_COVERAGE for coverage in coverages]

    def _fit_by_a_word(self, texts: list[str]) -> list[bool]:
        words = ([pair or word for pair, word in WORDS.findall(text)] for text in texts)
        return [bool(own) and any(self._fit_whole(own)) for own in words]

    def _in_the_catalogues_words(self, texts: list[str]) -> list[str]:
        """Return the category, or else the name, of the place that is closest to each text in meaning, if one is."""
        meaning, table = self._corpus.meaning, self._corpus.places.table
        if meaning is None or not texts:
            return [""] * len(texts)
        found = []
        for query in meaning.embed_queries(texts):
            best = int((meaning.vectors @ query).argmax())
            is_close = meaning.vectors[best] @ query > LEAST_SIMILARITY * np.linalg.norm(meaning.vectors[best])
            found.append((table["category"][best].as_py() or table["name"][best].as_py() or "") if is_close else "")
        return found
