"""The supervised tasks (BLCSRec §3.2, Pro-GEO Table 4): what one pass holds, and each example's text and targets."""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from wherenext.arrays import Floats, Ints, offsets
from wherenext.config.llm import Llm
from wherenext.data.contexts import Contexts
from wherenext.data.visits import NONE
from wherenext.errors import InputError
from wherenext.generators.llm import templates
from wherenext.generators.llm.prompts import Prompts
from wherenext.generators.queries import VARIANTS, QueryWriter
from wherenext.geo import to_degrees

PLACE_TASKS = ("id_to_text", "text_to_id", "catalogue_search")
SHORT_EXAMPLES_PER_WINDOW = 8
"""Beside brief windows, a batch takes this many times as many of the examples that have a single answer."""
MOST_ANSWERS = 20
SEARCHER_SPREAD_KM = 1.0
SEARCHES_WITHOUT_LOCATION = 0.1


class Lesson(NamedTuple):
    """One batch. Each example is a range: of rows of the log, of `Curriculum.search_rows`, or of one place."""

    task: str
    starts: Ints
    stops: Ints
    seed: int


class Example(NamedTuple):
    prompt: str
    answer: str
    weights: Floats
    """How much each place in the answer counts."""


class Curriculum:
    """Every supervised example of one corpus."""

    def __init__(self, prompts: Prompts, settings: Llm) -> None:
        self.prompts, self.settings = prompts, settings
        self.vocabulary, self.places, self.visits = prompts.vocabulary, prompts.corpus.places, prompts.corpus.visits

    def lessons(self, rng: np.random.Generator) -> list[Lesson]:
        """Return one shuffled pass, with each task as many times over as the settings say."""
        lessons = []
        for task, times_over in self.settings.tasks.model_dump().items():
            short = self.prompts.brief and task != "next_id" and task != "texts_to_id"
            size = self.settings.training.batch_size * (SHORT_EXAMPLES_PER_WINDOW if short else 1)
            for done in range(math.ceil(times_over)):
                starts, stops = self._ranges(task, rng)
                chosen = rng.permutation(len(starts))[: math.ceil(min(1, times_over - done) * len(starts))]
                # Examples of like length share a batch, so that little of it is padding.
                chosen = chosen[np.argsort((stops - starts)[chosen], kind="stable")]
                batches = (chosen[first : first + size] for first in range(0, len(chosen), size))
                lessons += [Lesson(task, starts[batch], stops[batch], int(rng.integers(2**32))) for batch in batches]
        if not lessons:
            raise InputError(
                "None of the tasks in llm.tasks has an example. The history tasks need visits with user_id and time, "
                '"search" needs visits with a query, and "catalogue_search" needs names, categories or addresses.'
            )
        return [lessons[number] for number in rng.permutation(len(lessons))]

    def examples(self, lesson: Lesson) -> list[Example]:
        rng = np.random.default_rng(lesson.seed)
        ranges = zip(lesson.starts.tolist(), lesson.stops.tolist(), strict=True)
        if lesson.task in PLACE_TASKS:
            return [self._about_place(lesson.task, place, rng) for place, _ in ranges]
        if lesson.task == "search":
            return [self._search(self.search_rows[0][start:stop], rng) for start, stop in ranges]
        if lesson.task == "next_id" and self.prompts.brief:
            return [self._window(start, stop) for start, stop in ranges]
        return [self._next_place(lesson.task, int(rng.integers(start, stop))) for start, stop in ranges]

    def encode(self, example: Example) -> tuple[Ints, Floats]:
        """Return an example's tokens, and the weight of each as a target: 0 in the prompt and on time tokens."""
        prompt, answer = self.prompts.encode(example.prompt), np.array(self.vocabulary.encode(example.answer))
        is_id = self.vocabulary.is_id(answer)
        place = np.maximum(np.cumsum(is_id) - 1, 0) // self.prompts.corpus.levels
        weights = np.where(is_id | (answer < self.vocabulary.words), example.weights[place], 0)
        # Visits have already made way. What is still too long is a long text, and keeps its start.
        limit = self.prompts.max_tokens
        prompt = prompt[-max(limit - len(answer), limit // 2) :]
        return np.append(prompt, answer)[:limit], np.append(np.zeros(len(prompt)), weights)[:limit]

    @cached_property
    def search_rows(self) -> tuple[Ints, Ints]:
        """The rows with a query, those of one search together and oldest first, and where each search starts."""
        visits = self.visits
        rows = np.flatnonzero(visits.query != NONE)
        search = np.where(visits.search[rows] == NONE, -1 - rows, visits.search[rows])
        _, groups = np.unique(np.stack([search, visits.user[rows], visits.query[rows]]), axis=1, return_inverse=True)
        return rows[np.argsort(groups, kind="stable")], offsets(np.bincount(groups))

    @cached_property
    def _weights(self) -> Floats:
        return np.asarray(self.visits.weight / self.visits.weight.mean())

    @cached_property
    def _writer(self) -> QueryWriter:
        return QueryWriter(self.places)

    def _ranges(self, task: str, rng: np.random.Generator) -> tuple[Ints, Ints]:
        if task in PLACE_TASKS:
            texts = [*self.prompts.columns, *([] if task == "catalogue_search" else [self.prompts.corpus.profiles])]
            places = np.flatnonzero([any(map(str.strip, values)) for values in zip(*texts, strict=True)])
            return places, places + 1
        if task == "search":
            bounds = self.search_rows[1]
        elif self.prompts.brief:
            bounds = self._window_bounds(rng)
        else:
            bounds = np.arange(self.visits.user_starts[0], len(self.visits) + 1)
        return bounds[:-1], bounds[1:]

    def _window_bounds(self, rng: np.random.Generator) -> Ints:
        """Cut each user's visits into as few windows as possible, of about equal length and differently each time."""
        # After the instruction, each visit takes an ID and a time token.
        room = self.prompts.max_tokens - len(self.prompts.encode(self.prompts.frame("next_id", "")))
        size, lengths = min(self.settings.history + 1, room // (self.prompts.corpus.levels + 1)), [np.zeros(0, int)]
        for visits in np.diff(self.visits.user_starts).tolist():
            if count := math.ceil(visits / size):
                lengths.append(size - rng.multinomial(count * size - visits, np.full(count, 1 / count)))
        return np.asarray(self.visits.user_starts[0] + offsets(np.concatenate(lengths)))

    def _window(self, start: int, stop: int) -> Example:
        """Return a run of visits, each of which is an answer to those before it."""
        rows = slice(start, stop)
        first, *times = self.prompts.times(self.visits.time[rows], self.visits.local[rows])
        ids = self.prompts.ids(self.visits.place[rows])
        answer = "".join(time + place for time, place in zip(["", *times], ids, strict=True))
        return Example(self.prompts.frame("next_id", first), answer, self._weights[rows])

    def _next_place(self, task: str, row: int) -> Example:
        rows = np.array([row])
        if task == "ids_to_text":
            answer = self.prompts.description(self.visits.place[row], templates.PLACE_SHORT) + self._end
        else:
            answer = self.prompts.ids(self.visits.place[rows])[0] + self._end_of_id
        return self._after_history(task, row, answer, rows)

    def _search(self, rows: Ints, rng: np.random.Generator) -> Example:
        # Decoding reads the first ID of the list, so every answer must get its turn there.
        answers = rng.permutation(rows)[:MOST_ANSWERS]
        answer = ", ".join(self.prompts.ids(self.visits.place[answers])) + self._end_of_id
        return self._after_history("search", int(rows[0]), answer, answers)

    def _after_history(self, task: str, row: int, answer: str, answers: Ints) -> Example:
        context = Contexts.before(self.visits, np.array([row]))
        prompt = self.prompts.fitted(task, context, 0, room=len(self.vocabulary.encode(answer)))
        return Example(prompt, answer, self._weights[answers])

    def _about_place(self, task: str, place: int, rng: np.random.Generator) -> Example:
        (sid,) = self.prompts.ids(np.array([place]))
        if task == "catalogue_search":
            prompt = self.prompts.frame("search", self._made_up_search(place, rng), templates.SEARCH_ANSWER)
            return Example(prompt, sid + self._end_of_id, np.ones(1))
        text = self.prompts.description(place, templates.PLACE_LONG)
        if task == "id_to_text":
            return Example(self.prompts.frame(task, sid), text + self._end, np.ones(1))
        return Example(self.prompts.frame(task, text), sid + self._end_of_id, np.ones(1))

    def _made_up_search(self, place: int, rng: np.random.Generator) -> str:
        """Return a search for a place by its name, category or street, from somewhere near it."""
        query = self._writer.write(place, int(rng.integers(VARIANTS)))
        lat, lon = to_degrees(self.places.points[place] + rng.normal(0, SEARCHER_SPREAD_KM, 3))
        if rng.random() < SEARCHES_WITHOUT_LOCATION:
            lat = lon = np.array(np.nan)
        return self.prompts.search_line(query.lower() if rng.random() < 0.5 else query, float(lat), float(lon))

    @property
    def _end(self) -> str:
        return self.vocabulary.tokenizer.eos_token or ""

    @property
    def _end_of_id(self) -> str:
        """IDs have a fixed length, so brief prompts spend nothing on marking their end."""
        return "" if self.prompts.brief else self._end
