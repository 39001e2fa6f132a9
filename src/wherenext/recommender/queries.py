"""Telling the caller when a query matches nothing."""

import numpy as np

from wherenext.generators.matching import BY_FIELD, COVERAGE, text_index, tidy
from wherenext.generators.seam import Corpus

LEAST_COVERAGE = 0.45
"""A place matches if its text holds this share of the query, or if the query holds most of its name."""
LEAST_OF_NAME = 0.6
LEAST_SIMILARITY = 0.3


def vet_queries(queries: list[str], corpus: Corpus, notes: list[list[str]]) -> list[str]:
    """Return the queries, with "" for each that matches no place by its text, its meaning or an earlier search."""
    tidied = {query: tidy(query) for query in set(queries) if query}
    unseen = sorted({text for text in tidied.values() if text and text not in corpus.logged_queries})
    unmatched = set(_without_match(unseen, corpus)) if unseen else set()
    for query, own_notes in zip(queries, notes, strict=True):
        if tidied.get(query) in unmatched:
            own_notes.append(f'Nothing matches "{query}", so these are the usual recommendations.')
    return [query if tidied.get(query) and tidied[query] not in unmatched else "" for query in queries]


def _without_match(texts: list[str], corpus: Corpus) -> list[str]:
    matches = text_index(corpus.places).match(texts)
    is_match = (matches.measures[:, COVERAGE] >= LEAST_COVERAGE) | (matches.measures[:, BY_FIELD + 1] >= LEAST_OF_NAME)
    matched = set(np.repeat(np.arange(len(texts)), np.diff(matches.starts))[is_match].tolist())
    left = [text for number, text in enumerate(texts) if number not in matched]
    if corpus.meaning is None or not left:
        return left
    vectors = zip(left, corpus.meaning.embed_queries(left), strict=True)
    return [text for text, vector in vectors if (corpus.meaning.vectors @ vector).max() < LEAST_SIMILARITY]
