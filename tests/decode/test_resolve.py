import numpy as np
import pytest
import torch
from towns import BARELY, ids, places_at, wander

import wherenext

HERE = (48.0, 11.0)


def chain(collisions):
    """Thirty branches along a road that all share one ID."""
    places = places_at(48 + np.arange(30) / 100, [11.0] * 30, name=["Same Name"] * 30)
    tokenizer = {"name": "rq-kmeans", "codes": (1, 1), "collisions": collisions}
    return wherenext.fit(places, wander(places["place_id"].to_pylist()), tokenizer=tokenizer, compact=BARELY)


def test_closest_match_gives_the_nearest_eligible_places_of_an_id():
    model = chain("closest")
    assert ids(model.recommend(near=HERE, k=3, exclude=["p1"])) == ["p0", "p2", "p3"]
    assert ids(model.recommend(near=(48.3, 11), k=2)) == ["p29", "p28"]


def test_a_random_choice_ignores_distance_but_repeats_for_the_same_request():
    model = chain("random")
    first = ids(model.recommend(near=HERE))
    assert first != [f"p{row}" for row in range(10)]
    assert first == ids(model.recommend_many([{}, {"lat": HERE[0], "lon": HERE[1]}])[1])


@pytest.mark.parametrize("collisions", ["suffix", "closest", "random", "opq"])
def test_every_way_to_resolve_collisions_fills_the_list(collisions):
    assert len(set(ids(chain(collisions).recommend("u0", k=25)))) == 25


@pytest.mark.parametrize("collisions", ["suffix", "closest", "random", "opq"])
def test_no_filter_changes_a_score_however_collisions_are_resolved(collisions):
    model = chain(collisions)
    best = model.recommend("u0", time="2025-02-01T12:00", k=1).places
    assert model.recommend("u0", time="2025-02-01T12:00", include=[best[0].place_id]).places == best


def test_a_network_whose_logits_run_into_the_thousands_still_fills_the_list():
    model = chain("suffix")
    with torch.no_grad():
        for weight in model.generator.network.parameters():
            weight *= 30
    for user in (None, "u0"):
        scores = [place.score for place in model.recommend(user, near=HERE, k=30).places]
        assert len(scores) == 30
        assert sum(scores) == pytest.approx(1, abs=1e-3)
