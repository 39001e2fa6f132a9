"""Queries made from the catalogue's own text, so that a model can search without a search log."""

import random
import re

from wherenext.data.places import SEPARATORS, Places

VARIANTS = 8
"""Each place has this many queries, so that an encoder's work on them can be remembered."""
TYPO_SHARE = 0.2

HOUSE_NUMBER = re.compile(r"^\d\S*\s+")


class QueryWriter:
    """Writes what someone who wants a place might type: its name, kind or street, whole or in part, with typos."""

    def __init__(self, places: Places) -> None:
        self._names, self._categories, self._addresses = (places.text(c) for c in ("name", "category", "address"))

    def write(self, place: int, variant: int) -> str:
        """Return one of the place's queries, or "" if it has no text."""
        rng = random.Random(place * VARIANTS + variant % VARIANTS)
        name, kinds = self._names[place], SEPARATORS.split(self._categories[place])
        kind = rng.choice([kinds[-1], rng.choice(kinds)])
        street = HOUSE_NUMBER.sub("", SEPARATORS.split(self._addresses[place])[0])
        choices = {name: 3.0, _part(name, rng): 1.5, kind: 2.5, _part(kind, rng): 1.5, street: 0.7}
        choices |= {f"{name} {street}".strip(): 0.5, f"{_part(kind, rng)} {street}".strip(): 0.5}
        choices.pop("", None)
        if not choices:
            return ""
        query = rng.choices(list(choices), list(choices.values()))[0]
        return _mistype(query, rng) if len(query) > 4 and rng.random() < TYPO_SHARE else query


def _part(text: str, rng: random.Random) -> str:
    """Return a word of the text, the first more often than not, or a stretch of a script without spaces."""
    words = [word for word in text.split() if len(word) > 2]
    if len(words) > 1:
        return rng.choice([words[0], rng.choice(words)])
    start = rng.randrange(len(text) // 3 + 1)
    return text if text.isascii() else text[start : start + max(2, len(text) // 2)]


def _mistype(text: str, rng: random.Random) -> str:
    at = rng.randrange(1, len(text) - 1)
    left, letter, following, right = text[:at], text[at], text[at + 1], text[at + 2 :]
    return left + rng.choice([following, following + letter, letter + letter + following]) + right
