import numpy as np
import pytest
from towns import QUICK, ids, places_at, wander

import wherenext
from wherenext.generators.meaning import Meaning


def test_a_query_is_encoded_once():
    asked = []
    meaning = Meaning(lambda texts: asked.extend(texts) or np.array([[len(text)] for text in texts]), np.zeros((1, 1)))
    assert meaning.embed_queries(["a", "bb", "a"]).tolist() == [[1], [2], [1]]
    assert meaning.embed_queries(["ccc", "a"]).tolist() == [[3], [1]]
    assert asked == ["a", "bb", "ccc"]


@pytest.fixture(scope="module")
def model():
    kinds = ["Gym", "Pharmacy", "Bakery", "Library", "Cinema", "Airport", "Zoo", "Bank", "Church", "Laundry"]
    names = ["Break Time"] + [None] * 5 + ["Monkey House"] + [None] * 3
    places = places_at(50 + np.arange(10) / 1000, [8.0] * 10, category=kinds, name=names)
    visits = wander(places["place_id"].to_pylist(), 300, 10)
    return wherenext.fit(places, visits, encoder="sentence-transformers/all-MiniLM-L6-v2", compact=QUICK)


@pytest.mark.parametrize(
    ("query", "meant", "place"), [("bread", "Bakery", "p2"), ("monkye", "monkey", "p6"), ("pharmcy", "pharmacy", "p1")]
)
def test_a_typo_is_mended_but_a_word_with_a_meaning_of_its_own_is_not(model, query, meant, place):
    reply = model.recommend(query=query, near=(50, 8), k=1)
    assert (ids(reply), reply.notes) == ([place], [f'Searched for "{meant}", since no place has "{query}".'])


def test_a_real_encoder_finds_a_place_that_shares_no_word_with_the_query(model):
    queries = ["fitness workout", "fresh bread", "watch a movie", "medicine"]
    assert [ids(model.recommend(query=query, near=(50, 8), k=1)) for query in queries] == [
        ["p0"],
        ["p2"],
        ["p4"],
        ["p1"],
    ]
