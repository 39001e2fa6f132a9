"""Prompts as text, for requests and for training alike. All outside text passes through `Vocabulary.plain`."""

from bisect import bisect_left
from collections.abc import Callable
from functools import cached_property

import numpy as np

from wherenext.arrays import Ints
from wherenext.config.llm import Llm
from wherenext.data.clock import WEEKDAYS, as_datetime, weekday
from wherenext.data.contexts import Contexts
from wherenext.data.visits import NO_TIME, NONE
from wherenext.generators.llm import templates
from wherenext.generators.llm.moments import time_tokens
from wherenext.generators.llm.vocabulary import Vocabulary
from wherenext.generators.seam import Corpus
from wherenext.geo import to_points
from wherenext.sid.spelling import spell

UNKNOWN = "unknown"
LONGEST_FIELD = 200
LONGEST_PROFILE = 1000
SHORT_HISTORY = 20
"""The most visits before a search, or in a brief prompt that has only one answer."""
GEOHASH_LETTERS = "0123456789bcdefghjkmnpqrstuvwxyz"
GEOHASH_BITS = 30
"""Six letters, which make a cell about 1.2 by 0.6 km."""


class Prompts:
    """Writes the places and requests of one corpus in the wording of one template."""

    def __init__(self, corpus: Corpus, vocabulary: Vocabulary, settings: Llm, max_tokens: int) -> None:
        self.corpus, self.vocabulary, self.max_tokens = corpus, vocabulary, max_tokens
        self.template = templates.TEMPLATES[settings.prompts]
        self.brief = settings.prompts == "brief"
        self.history = settings.history
        self.chat = not self.brief and bool(vocabulary.tokenizer.chat_template)

    def ask(self, contexts: Contexts, number: int) -> list[int]:
        """Return the tokens after which the ID for one of the requests comes."""
        task = "search" if contexts.query[number] else "next_id"
        prompt = self.fitted(task, contexts, number, room=self.corpus.levels)
        return self.encode(prompt)[self.corpus.levels - self.max_tokens :]

    def encode(self, prompt: str) -> list[int]:
        return self.vocabulary.encode(prompt, opening=not self.chat)

    def fitted(self, task: str, contexts: Contexts, number: int, room: int) -> str:
        """Return a prompt with as many of the latest visits as leave `room` tokens for the answer."""
        short = task == "search" or (self.brief and task != "next_id")
        most = min(self.history, SHORT_HISTORY) if short else self.history
        write = self._search if task == "search" else self._next_place
        available = int(contexts.stop[number] - contexts.start[number])
        return self.longest(lambda visits: write(task, contexts, number, visits), min(most, available), room)

    def longest(self, write: Callable[[int], str], visits: int, room: int) -> str:
        """Return `write(n)` for the largest n up to `visits` that leaves `room` tokens, or else for 0."""

        def too_long(text: str) -> bool:
            return len(self.encode(text)) + room > self.max_tokens

        if not too_long(whole := write(visits)):
            return whole
        return write(bisect_left(range(1, visits), True, key=lambda count: too_long(write(count))))

    def frame(self, task: str, given: str, cue: str = "") -> str:
        """Return the task's instruction with its input, as a chat turn where the papers would have used one."""
        text = f"{self.template.instructions[task]}\n{given}"
        if self.chat:
            turn = [{"role": "user", "content": text}]
            return (
                str(self.vocabulary.tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True))
                + cue
            )
        return text if text.endswith(">") and self.brief and not cue else f"{text}\n{cue}"

    def ids(self, places: Ints) -> list[str]:
        return spell(self.vocabulary.known(self.corpus.trie.codes[places, : self.corpus.levels]))

    def times(self, instants: Ints, local: Ints) -> list[str]:
        clock = self.template.clock
        if clock is None:
            return time_tokens(instants, local)
        # The names of weekdays must not follow the machine's locale, as `%A` does.
        days = (WEEKDAYS[day] for day in weekday(local).tolist())
        return [
            UNKNOWN if time == NO_TIME else as_datetime(time).strftime(clock.format(weekday=day))
            for time, day in zip(local, days, strict=True)
        ]

    def description(self, place: int, form: str) -> str:
        """Return a place in words, in the form `PLACE_LONG` or `PLACE_SHORT`."""
        name, category, address = (self.vocabulary.plain(column[place], LONGEST_FIELD) for column in self.columns)
        profile = self.vocabulary.plain(self.corpus.profiles[place], LONGEST_PROFILE)
        return form.format(address=", ".join(filter(None, (name, address))), category=category, profile=profile)

    def search_line(self, query: str, lat: float, lon: float) -> str:
        city = cell = UNKNOWN
        if not np.isnan(lat):
            nearest = int(self.corpus.places.tree.query(to_points(lat, lon))[1])
            city, cell = self.vocabulary.plain(self._cities[nearest], LONGEST_FIELD) or city, geohash(lat, lon)
        return templates.SEARCH.format(query=self.vocabulary.plain(query, LONGEST_FIELD), city=city, geohash=cell)

    @cached_property
    def columns(self) -> list[list[str]]:
        """Each place's name, category and address."""
        return [self.corpus.places.text(column) for column in ("name", "category", "address")]

    @cached_property
    def _cities(self) -> list[str]:
        return self.corpus.places.text("city")

    def _next_place(self, task: str, contexts: Contexts, number: int, visits: int) -> str:
        history, question = self._history(task, contexts, number, visits)
        return self.frame(task, history + question)

    def _search(self, task: str, contexts: Contexts, number: int, visits: int) -> str:
        lat, lon = contexts.take(np.array([number])).here(self.corpus.places)
        line = self.search_line(contexts.query[number], lat[0], lon[0])
        if visits:
            line = f"{self._history(task, contexts, number, visits)[0].rstrip()}\n{line}"
        return self.frame(task, line, templates.SEARCH_ANSWER)

    def _history(self, task: str, contexts: Contexts, number: int, visits: int) -> tuple[str, str]:
        """Return the latest visits as text, and the question about the next one."""
        template, trails = self.template, contexts.trails
        rows = slice(contexts.stop[number] - visits, contexts.stop[number])
        *times, now = self.times(
            np.append(trails.time[rows], contexts.time[number]), np.append(trails.local[rows], contexts.local[number])
        )
        if task == "texts_to_id":
            places = [self.description(place, templates.PLACE_SHORT) for place in trails.place[rows]]
        else:
            places = self.ids(trails.place[rows])
        known = contexts.user[number] != NONE
        user = self.vocabulary.plain(self.corpus.visits.users[contexts.user[number]], LONGEST_FIELD) if known else "new"
        listed = template.between_visits.join(
            template.visit.format(time=time, place=place) for time, place in zip(times, places, strict=True)
        )
        return template.history.format(user=user, visits=listed), template.question.format(user=user, time=now)


def geohash(lat: float, lon: float) -> str:
    bits = GEOHASH_BITS
    east, north = (min(int(share * 2**bits), 2**bits - 1) for share in (lon / 360 + 0.5, lat / 180 + 0.5))
    woven = "".join(x + y for x, y in zip(f"{east:0{bits}b}", f"{north:0{bits}b}", strict=True))
    return "".join(GEOHASH_LETTERS[int(woven[first : first + 5], 2)] for first in range(0, bits, 5))
