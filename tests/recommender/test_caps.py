from collections import Counter

import pytest
from towns import BARELY, ids, places_at, wander

import wherenext

TIME = "2025-06-02T12:00"


def greedy(places, facts, k, caps):
    kept, counts = [], Counter()
    for place in places:
        keys = [(column, facts[place.place_id][column]) for column in caps if facts[place.place_id][column]]
        if all(counts[key] < caps[key[0]] for key in keys):
            kept.append(place)
            counts.update(keys)
    return kept[:k]


@pytest.mark.parametrize("caps", [{"brand": 1}, {"category": 1}, {"category": 2, "brand": 1}])
@pytest.mark.parametrize(
    "filters", [{}, {"radius_km": 1.5}, {"new_only": True}, {"query": "ramen"}, {"categories": ["Ramen", "Park"]}]
)
def test_a_capped_list_is_the_best_of_the_whole_ranking_that_fits(model, caps, filters):
    facts = {place["place_id"]: place for place in model.places.table.to_pylist()}
    request = {"user": model.visits.users[3], "time": TIME, **filters}
    capped = model.recommend(k=30, **request, **{f"max_per_{column}": cap for column, cap in caps.items()})
    assert capped.places == greedy(model.recommend(k=200, **request).places, facts, 30, caps)
    assert any("and the caps" in note for note in capped.notes) == (len(capped.places) < 30)


def test_a_cap_changes_no_other_reply_of_its_batch(model):
    requests = [{"user": user, "time": TIME} for user in model.visits.users[:4]]
    requests[1] |= {"max_per_category": 1}
    requests[2] |= {"max_per_brand": 1, "include": []}
    assert model.recommend_many(requests) == [model.recommend_many([request])[0] for request in requests]


def test_a_chain_that_fills_the_ranking_leaves_room_for_the_rest():
    brands = ["Big Café", "BIG CAFE"] * 50 + [None, None, "Small"]
    places = places_at([1 + row / 1e4 for row in range(103)], [2.0] * 103, brand=brands)
    model = wherenext.fit(places, wander([f"p{row}" for row in range(100)]), compact=BARELY)
    found = ids(model.recommend("u0", k=5, max_per_brand=1))
    assert len(found) == 4
    assert {"p100", "p101", "p102"} < set(found)
