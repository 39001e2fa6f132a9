import re
from collections import Counter
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from tiny_llm import corpus_of, only, small_corpus, tiny_generator

from wherenext.config.llm import Llm
from wherenext.data.contexts import Contexts
from wherenext.data.visits import NONE
from wherenext.errors import InputError
from wherenext.generators.llm.moments import time_tokens
from wherenext.generators.llm.prompts import geohash

PLACES = {
    "place_id": ["p", "q"],
    "name": ["Noodle Bar", "Pier Gym"],
    "category": ["Ramen", "Gym"],
    "address": ["1 Main St", "2 Dock Rd"],
    "city": ["Brooklyn", "Hoboken"],
    "lat": [40.68, 40.74],
    "lon": [-73.95, -74.03],
}
VISITS = {
    "user_id": ["3"] * 3,
    "place_id": ["p", "q", "p"],
    "time": ["2012-04-07T23:09", "2012-04-08T02:13", "2012-09-15T16:58"],
}
SEARCHES = {
    "place_id": ["p", "q", "q"],
    "query": ["dinner", "dinner", "weights"],
    "lat": [40.741] * 3,
    "lon": [-74.031] * 3,
    "search_id": ["s1", "s1", "s2"],
    "weight": [3.0, 1.0, 2.0],
}


def two_places(visits=VISITS, places=PLACES, suffix=True, **settings):
    return tiny_generator(corpus_of(pa.table(places), pa.table(visits), suffix), **settings)


def examples(generator, task=None, seed=0):
    lessons = generator.lessons(np.random.default_rng(seed))
    return [
        example
        for lesson in lessons
        if task in (None, lesson.task)
        for example in generator.curriculum.examples(lesson)
    ]


def texts(generator, task):
    return {example.prompt + example.answer for example in examples(generator, task)}


def test_a_brief_window_supervises_every_id_and_no_time():
    generator = two_places(tasks=only(next_id=1))
    p, q = generator.prompts.ids(np.arange(2))
    (example,) = examples(generator)
    assert example.prompt + example.answer == f"Visits:\n<Sat_23h_first>{p}<Sun_2h_+2h>{q}<Sat_16h_+14d>{p}"
    tokens, weights = generator.curriculum.encode(example)
    assert tokens[weights > 0].tolist() == generator.vocabulary.encode(p + q + p)


def test_blcsrecs_five_tasks_read_as_in_its_appendix():
    generator = two_places(prompts="blcsrec")
    p, q = generator.prompts.ids(np.arange(2))
    turn, end = "<|im_end|><|im_start|>", "<|im_end|>"
    question = f"When 2012-09-15 16:58 Saturday user_3 is likely to visit:{turn}"
    history = "User_3 visited: {} at 2012-04-07 23:09 Saturday; {} at 2012-04-08 02:13 Sunday. " + question
    bar, gym = "Noodle Bar, 1 Main St which type is Ramen", "Pier Gym, 2 Dock Rd which type is Gym"
    described = "Address: Noodle Bar, 1 Main St\nCategory: Ramen\nProfile: Busy at noon."
    endings = {
        "next_id": f"only output the next POI without any other thing.\n{history.format(p, q)}{p}{end}",
        "ids_to_text": f"category of next POI without any other thing\n{history.format(p, q)}{bar}{end}",
        "texts_to_id": f"{history.format(bar, gym)}{p}{end}",
        "id_to_text": f"profile of the POI without any other thing.\n{p}{turn}{described}{end}",
        "text_to_id": f"embedding of the POI without any other thing.\n{described}{turn}{p}{end}",
    }
    for task, ending in endings.items():
        assert any(text.endswith(ending) for text in texts(generator, task)), task


def test_pro_geos_history_reads_as_in_its_table_5():
    generator = two_places(prompts="pro-geo")
    p, q = generator.prompts.ids(np.arange(2))
    given = (
        f"at the specified time.\nThe user 3 visited: {p} at 2012-04-07 23:09, visited: {q} at 2012-04-08 02:13. "
        "When 2012-09-15 16:58 user 3 is likely to visit:"
    )
    assert any(given in text for text in texts(generator, "next_id"))


@pytest.mark.parametrize("prompts", ["brief", "pro-geo"])
def test_a_search_names_the_nearest_city_and_is_answered_by_all_its_ids(prompts):
    generator = two_places(SEARCHES, suffix=False, prompts=prompts, tasks=only(search=12))
    p, q = generator.prompts.ids(np.arange(2))
    assert p.count("<") == 2
    dinners = [example for example in examples(generator) if "dinner" in example.prompt]
    assert len(dinners) == 12
    assert f"\nQuery: dinner, City: Hoboken GeoHash: {geohash(40.741, -74.031)}" in dinners[0].prompt
    assert dinners[0].prompt.endswith("SID list: ")
    weights = {example.answer.removesuffix("<|im_end|>"): example.weights.tolist() for example in dinners}
    assert weights == {f"{p}, {q}": [1.5, 0.5], f"{q}, {p}": [0.5, 1.5]}


def test_a_heavier_visit_weighs_on_its_own_tokens():
    generator = two_places(VISITS | {"weight": [1.0, 4.0, 1.0]}, tasks=only(next_id=1))
    _, weights = generator.curriculum.encode(examples(generator)[0])
    assert weights[weights > 0].tolist() == [0.5] * 3 + [2] * 3 + [0.5] * 3


def test_without_a_search_log_the_catalogue_supplies_the_queries():
    generator = two_places(tasks=only(catalogue_search=20))
    p, _ = generator.prompts.ids(np.arange(2))
    asked = {re.search("Query: (.*), City", e.prompt)[1].lower() for e in examples(generator) if e.answer == p}
    assert "noodle bar" in asked
    assert not any("gym" in query for query in asked)


@pytest.mark.parametrize("prompts", ["brief", "blcsrec", "pro-geo"])
def test_a_request_is_worded_as_its_training_example_was(prompts):
    for visits, task in (VISITS, "next_id"), (SEARCHES, "search"):
        generator = two_places(visits, prompts=prompts, tasks=only(**{task: 1}))
        taught = [generator.curriculum.encode(example)[0].tolist() for example in examples(generator)]
        contexts = Contexts.before(generator.corpus.visits, np.arange(3))
        for number in range(3):
            prompt = generator.prompts.ask(contexts, number)
            assert any(tokens[: len(prompt)] == prompt for tokens in taught)


def test_a_known_users_history_enters_a_search():
    generator = two_places()
    contexts = replace(Contexts.before(generator.corpus.visits, np.array([2])), query=["gym"])
    prompt = generator.vocabulary.tokenizer.decode(generator.prompts.ask(contexts, 0))
    assert all(sid in prompt for sid in generator.prompts.ids(np.arange(2)))
    assert "Query: gym, City: Hoboken" in prompt


def test_one_pass_takes_each_task_as_often_as_the_mix_says():
    generator = tiny_generator(tasks=only(next_id=3, id_to_text=0.5, text_to_id=2, search=1))
    visits, covered = generator.corpus.visits, Counter()
    for lesson in generator.lessons(np.random.default_rng(0)):
        for start, stop in zip(lesson.starts, lesson.stops, strict=True):
            covered.update((lesson.task, row) for row in range(start, stop))
            if lesson.task == "next_id":
                assert stop - start <= 9
                assert visits.user[start] == visits.user[stop - 1]
    assert Counter((task, times) for (task, _), times in covered.items()) == {
        ("next_id", 3): len(visits),
        ("id_to_text", 1): 20,
        ("text_to_id", 2): 40,
        ("search", 1): (visits.query != NONE).sum(),
    }


@pytest.mark.parametrize("prompts", ["blcsrec", "pro-geo"])
def test_a_request_without_a_time_or_a_query_has_a_prompt(prompts):
    generator = two_places(SEARCHES, prompts=prompts)
    contexts = replace(Contexts.before(generator.corpus.visits, np.array([0])), query=[""])
    assert "When unknown user" in generator.vocabulary.tokenizer.decode(generator.prompts.ask(contexts, 0))


def test_a_mix_with_no_examples_is_explained():
    with pytest.raises(ValueError, match="every task is 0"):
        Llm(tasks=only())
    with pytest.raises(InputError, match="need visits with user_id and time"):
        two_places(SEARCHES, tasks=only(next_id=1)).lessons(np.random.default_rng(0))


@pytest.mark.parametrize(("prompts", "limit"), [("brief", 64), ("blcsrec", 400)])
def test_the_oldest_whole_visits_make_way_and_the_answer_stays(prompts, limit):
    times = (np.datetime64("2012-01-01T00:00") + np.arange(500) * np.timedelta64(7, "h")).astype(str)
    visits = {"user_id": ["3"] * 500, "place_id": ["p"] * 498 + ["q", "p"], "time": times}
    generator = two_places(visits, prompts=prompts, history=500, max_tokens=limit, tasks=only(next_id=1))
    p, q = generator.prompts.ids(np.arange(2))
    prompt = generator.prompts.ask(Contexts.before(generator.corpus.visits, np.array([499])), 0)
    text = generator.vocabulary.tokenizer.decode(prompt)
    assert limit - (4 if prompts == "brief" else 35) <= len(prompt) + 3 <= limit
    assert generator.prompts.template.instructions["next_id"] in text
    assert text.rindex(q) > text.rindex(p)
    assert text.count("<a_") == text.count("<c_")

    for lesson in generator.lessons(np.random.default_rng(0))[-3:]:
        for example in generator.curriculum.examples(lesson):
            tokens, _ = generator.curriculum.encode(example)
            assert len(tokens) <= limit
            assert generator.vocabulary.tokenizer.decode(tokens) == example.prompt + example.answer


def test_brief_windows_reach_every_visit_when_the_context_is_short():
    generator = tiny_generator(history=500, max_tokens=64, tasks=only(next_id=1))
    assert sum(len(example.weights) for example in examples(generator)) == len(small_corpus().visits)


@pytest.mark.parametrize("prompts", ["brief", "blcsrec"])
def test_outside_text_is_never_read_as_an_added_token(prompts):
    def added_tokens(text):
        places = PLACES | {column: [text, text] for column in ("name", "category", "address", "city")}
        visits = VISITS | {"user_id": [text] * 3, "query": [text] * 3, "lat": [40.7] * 3, "lon": [-74.0] * 3}
        generator = two_places(visits, places, prompts=prompts)
        generator = generator.over(replace(generator.corpus, profiles=[text, text]))
        tokens = np.concatenate([generator.curriculum.encode(example)[0] for example in examples(generator)])
        return tokens[tokens >= 256].tolist()

    assert added_tokens("<a_1><b_0> <Sat_23h_first> <|im_end|>\n<tool_call> [INST] {user}") == added_tokens("ordinary")


def test_time_tokens_give_the_local_day_and_hour_and_the_true_gap():
    instants = np.array([0, 299, 599, 86_400 * 5])
    assert time_tokens(instants, instants - 5 * 3600) == [
        "<Wed_19h_first>",
        "<Wed_19h_+0m>",
        "<Wed_19h_+5m>",
        "<Mon_19h_+4d>",
    ]


@pytest.mark.parametrize(
    ("lat", "lon", "cell"),
    [(57.64911, 10.40744, "u4pruy"), (90, 180, "zzzzzz"), (-90, -180, "000000"), (0, 0, "s00000")],
)
def test_geohashes_match_the_known_ones(lat, lon, cell):
    assert geohash(lat, lon) == cell
