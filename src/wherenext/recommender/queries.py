"""Telling the caller when a query matches nothing."""

import re

import numpy as np

from wherenext.generators.matching import COVERAGE, text_index, tidy
from wherenext.generators.seam import Corpus

LEAST_COVERAGE = 0.6
"""A word matches a place whose text holds this share of it, which leaves room for a typo."""
LEAST_SIMILARITY = 0.3

# In Thai, Lao, Khmer, Burmese, Chinese and Japanese no space marks a word, so any two letters may be one.
UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
WORDS = re.compile(f"(?=([{UNSPACED}]{{2}}))|([^\\s{UNSPACED}]{{3,}})")


def vet_queries(queries: list[str], corpus: Corpus, notes: list[list[str]]) -> list[str]:
    """Return the queries, with "" for each that matches no place by its words, its meaning or an earlier search."""
    tidied = {query: tidy(query) for query in set(queries) if query}
    unmatched = sorted({text for text in tidied.values() if text and text not in corpus.logged_queries})
    for test in (_fit_whole, _fit_by_a_word, _fit_by_meaning):
        if unmatched:
            unmatched = [text for text, fits in zip(unmatched, test(unmatched, corpus), strict=True) if not fits]
    for query, own_notes in zip(queries, notes, strict=True):
        if tidied.get(query) in unmatched:
            own_notes.append(f'Nothing matches "{query}", so these are the usual recommendations.')
    return [query if tidied.get(query) and tidied[query] not in unmatched else "" for query in queries]


def _fit_whole(texts: list[str], corpus: Corpus) -> list[bool]:
    matches = text_index(corpus.places).match(texts)
    coverages = np.split(matches.measures[:, COVERAGE], matches.starts[1:-1])
    return [coverage.max(initial=0) >= LEAST_COVERAGE for coverage in coverages]


def _fit_by_a_word(texts: list[str], corpus: Corpus) -> list[bool]:
    words = ([pair or word for pair, word in WORDS.findall(text)] for text in texts)
    return [bool(own) and any(_fit_whole(own, corpus)) for own in words]


def _fit_by_meaning(texts: list[str], corpus: Corpus) -> list[bool]:
    if corpus.meaning is None:
        return [False] * len(texts)
    vectors = corpus.meaning.vectors
    return [(vectors @ query).max() >= LEAST_SIMILARITY for query in corpus.meaning.embed_queries(texts)]
