import pytest
from towns import BARELY, places_at, wander

import wherenext


@pytest.fixture(scope="module")
def street():
    names, categories = ["Home", "Bean", "Gym", "Other Bean"], ["Flat", "Café", "Gym", "Café"]
    places = places_at([1.0, 1.0036, 1.018, 1.009], [2.0] * 4, name=names, category=categories)
    return wherenext.fit(places, wander(["p0"], count=40), compact=BARELY)


def reasons(model, **keys):
    return {place.place_id: place.reason for place in model.recommend(reasons=True, **keys).places}


def test_a_reason_counts_the_history_up_to_the_request(street):
    days = [("p1", "23:40"), ("p0", "23:50")], [("p2", "10:00"), ("p0", "12:00")], [("p1", "00:20"), ("p0", "09:00")]
    history = [{"place_id": p, "time": f"2025-03-0{day}T{t}"} for day, own in enumerate(days, 1) for p, t in own]
    history.append({"place_id": "p2", "time": "2025-04-01T00:00"})
    assert reasons(street, history=history, time="2025-03-05T00:00") == {
        "p0": "visited 3 times; 0.0 km",
        "p1": "visited twice, usually at this hour; 0.4 km",
        "p2": "visited once; 2.0 km",
        "p3": "new to you, like your 2 Café visits; 1.0 km",
    }


def test_a_reason_names_a_move_that_the_user_repeats(street):
    history = [{"place_id": p, "time": f"2025-03-01T0{hour}:00"} for hour, p in enumerate(["p0", "p2"] * 2 + ["p0"])]
    found = reasons(street, history=history, time="2025-03-01T15:00")
    assert found["p2"] == "visited twice, twice right after your last place; 2.0 km"


def test_a_stranger_is_told_what_matches_and_what_is_popular(street):
    found = reasons(street, query="CAFE near me")
    assert (found["p0"], found["p1"]) == ("40 visits in all", "its category matches; no visits yet")


def test_reasons_are_absent_unless_asked_for_and_change_nothing_else(street):
    plain, explained = (street.recommend("u0", time="2025-03-01T15:00", reasons=asked) for asked in (False, True))
    assert "reason" not in plain.model_dump_json()
    assert explained.model_dump(exclude={"places": {"__all__": {"reason"}}}) == plain.model_dump()
