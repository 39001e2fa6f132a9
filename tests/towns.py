"""Small tables of our own making, and settings that fit them in a moment."""

from datetime import datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

QUICK = {"width": 32, "leads": 32, "training": {"epochs": 2, "cooldown": 1.5, "learning_rate": 1e-2}}
BARELY = {"width": 8, "training": {"epochs": 0.05, "cooldown": 0.05}}
"""For promises that hold whatever the model has learned."""


def always_open(places):
    return places.drop_columns(["opening_hours", "delivery_km"])


def places_at(lat, lon, **columns):
    return pa.table({"place_id": [f"p{row}" for row in range(len(lat))], "lat": lat, "lon": lon, **columns})


def wander(place_ids, count=60, users=3, seed=0):
    """Return random visits, an hour apart."""
    rng = np.random.default_rng(seed)
    return pa.table(
        {
            "user_id": [f"u{user}" for user in rng.integers(users, size=count)],
            "place_id": [place_ids[row] for row in rng.integers(len(place_ids), size=count)],
            "time": [datetime(2025, 1, 6) + timedelta(hours=hours) for hours in range(count)],
        }
    )


def ids(reply):
    return [place.place_id for place in reply.places]


def assert_alike(replies, others):
    """Batches of other sizes may round a score's last digit the other way on some processors."""
    found, expected = ([reply.model_dump() for reply in each] for each in (replies, others))
    for place in (place for reply in expected for place in reply["places"]):
        place["score"] = pytest.approx(place["score"], rel=2e-4)
    assert found == expected
