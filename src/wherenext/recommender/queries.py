"""A first look at each query: mend its typos, and tell the caller when it matches nothing."""

import re
from bisect import bisect_left
from collections.abc import Iterable
from functools import cached_property
from itertools import pairwise

from rapidfuzz import process
from rapidfuzz.distance import OSA

from wherenext.arrays import Ints
from wherenext.describe.grams import fold
from wherenext.generators.matching import COVERAGE, text_index, tidy
from wherenext.generators.postings import FIELDS
from wherenext.generators.seam import Corpus

LEAST_COVERAGE = 0.6
"""A word matches a place whose text holds this share of it."""
LEAST_SIMILARITY = 0.33
"""Between the best cosines that MiniLM gives to nonsense and to ordinary queries, with places centred."""
OTHER_MEANING = 0.25
"""A word is no typo if its cosine with some place is this much higher than with any that has the word it resembles."""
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
        plain = {query: self._plain(query) for query in set(queries) if query.strip()}
        unseen = sorted({text for text in plain.values() if text and text not in self._corpus.logged_queries})
        substitutes = self._substitutes(unseen) if unseen else {}
        verdicts = {query: _verdict(query, text, substitutes.get(text)) for query, text in plain.items()}

        vetted = []
        for query, own_notes in zip(queries, notes, strict=True):
            text, note = verdicts.get(query, ("", None))
            vetted.append(text)
            own_notes += [note] if note else []
        return vetted

    def _plain(self, query: str) -> str:
        text = tidy(query)
        return text if text in self._corpus.logged_queries else SPELLED_WORDS.sub(self._singular, text)

    def _substitutes(self, texts: list[str]) -> dict[str, str]:
        """Return what to search for in place of each text that cannot stay: other words, or "" if nothing matches."""
        typos = self._typos(sorted({word for text in texts for word in SPELLED_WORDS.findall(text)}))
        found = {text: SPELLED_WORDS.sub(lambda word: typos.get(word[0], word[0]), text) for text in texts}
        for test in (self._have_a_known_word, self._fit_whole, self._fit_by_a_word):
            fits = test([found[text] for text in texts]) if texts else []
            texts = [text for text, has_match in zip(texts, fits, strict=True) if not has_match]
        found |= zip(texts, self._in_the_catalogues_words(texts), strict=True)
        return {text: other for text, other in found.items() if other != text}

    def _typos(self, words: list[str]) -> dict[str, str]:
        """Return the right spelling of each mistyped word. A neural encoder knows that "supper" is not "super"."""
        typos = {word: nearest for word in words if (nearest := self._nearest_word(word)) != word}
        meaning = self._corpus.meaning
        if meaning is None or not typos:
            return typos
        for word, query, spelled_so in zip(
            list(typos), meaning.embed_queries(list(typos)), self._matching(list(typos.values())), strict=True
        ):
            cosines = meaning.cosines(query)
            if cosines.max() > max(LEAST_SIMILARITY, cosines[spelled_so].max(initial=-1) + OTHER_MEANING):
                del typos[word]
        return typos

    def _singular(self, found: re.Match[str]) -> str:
        """Return an English plural as its singular, if categories are named by that."""
        word = found.group()
        forms = word, word.removesuffix("s"), word.removesuffix("es"), re.sub("ies$", "y", word)
        return next((form for form in forms if form in self._category_words), word)

    def _nearest_word(self, word: str) -> str:
        """Return the catalogue's nearest word with the same first letter, unless some word starts with this one."""
        words = self._words
        if self._next_word(word).startswith(word):
            return word
        alike = words[bisect_left(words, word[0]) : bisect_left(words, chr(ord(word[0]) + 1))]
        typos = min(int(len(word) / LETTERS_PER_TYPO), 2)
        nearest = process.extractOne(word, alike, scorer=OSA.distance, score_cutoff=typos)
        return nearest[0] if nearest else word

    def _next_word(self, word: str) -> str:
        """Return the catalogue's first word that does not sort before this one, or ""."""
        at = bisect_left(self._words, word)
        return self._words[at] if at < len(self._words) else ""

    @cached_property
    def _words(self) -> list[str]:
        return sorted(self._words_in(column for columns in FIELDS for column in columns))

    @cached_property
    def _category_words(self) -> set[str]:
        return self._words_in(["category"])

    def _words_in(self, columns: Iterable[str]) -> set[str]:
        texts = {text for column in columns for text in self._corpus.places.text(column)}
        return set(SPELLED_WORDS.findall(fold(" ".join(texts))))

    def _matching(self, texts: list[str]) -> list[Ints]:
        matches = text_index(self._corpus.places).match(texts)
        is_close = matches.measures[:, COVERAGE] >= LEAST_COVERAGE
        return [matches.place[start:stop][is_close[start:stop]] for start, stop in pairwise(matches.starts)]

    def _have_a_known_word(self, texts: list[str]) -> list[bool]:
        """This settles most queries without a look at the whole catalogue."""
        return [any(self._next_word(word) == word for word in SPELLED_WORDS.findall(text)) for text in texts]

    def _fit_whole(self, texts: list[str]) -> list[bool]:
        return [len(places) > 0 for places in self._matching(texts)]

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
            cosines = meaning.cosines(query)
            best = int(cosines.argmax())
            is_close = cosines[best] > LEAST_SIMILARITY
            found.append((table["category"][best].as_py() or table["name"][best].as_py() or "") if is_close else "")
        return found


def _verdict(query: str, plain: str, substitute: str | None) -> tuple[str, str | None]:
    """Return the text to search for, and what to tell the caller. An LLM is given a sound query as it was typed."""
    if substitute:
        return substitute, f'Searched for "{substitute}", since no place has "{query}".'
    if substitute == "" or not fold(query):
        return "", f'Nothing matches "{query}", so these are the usual recommendations.'
    return query if plain and plain == tidy(query) else plain, None
