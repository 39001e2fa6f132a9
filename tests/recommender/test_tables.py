from datetime import UTC, datetime, timedelta

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
from towns import assert_alike

from wherenext import InputError, Reply
from wherenext.data.histories import Histories
from wherenext.recommender import batching
from wherenext.recommender.replies import REPLY

NOON = datetime(2025, 5, 28, 12)


def as_table(requests):
    return pa.Table.from_struct_array(pa.array(requests))


def as_replies(table):
    return [Reply.model_validate(row) for row in table.to_pylist()]


def visits(places, zone=None, **more):
    return [
        {"place_id": place, "time": NOON.replace(tzinfo=zone) - timedelta(hours=5 * (age // 2)), **more}
        for age, place in enumerate(places)
    ]


@pytest.fixture(scope="module")
def requests(city):
    here = {"lat": 38.5, "lon": -97.0}
    extras = [
        {},
        {"new_only": True, "reasons": True},
        {"query": "ramen", "max_per_category": 2},
        {"radius_km": 0.5, "k": 50, **here},
        {"history": []},
        {"history": visits(["sim007", "nowhere", "sim003", "sim001", "sim007"], weight=2.0)},
        {"history": visits(["sim009"]), "user": "stranger"},
        {"user": "stranger", "include": []},
    ]
    return [{"user": user, "time": NOON} | extra for user in city.users[:40] for extra in extras]


@pytest.mark.parametrize("convert", [pa.table, pl.from_arrow, lambda table: table.to_pandas().set_axis([7] * 320)])
def test_a_table_gets_the_replies_that_its_rows_get_alone(model, requests, convert):
    replies = model.recommend_table(convert(as_table(requests)))
    assert replies.schema == REPLY
    assert replies["error"].null_count == len(requests)
    assert as_replies(replies) == model.recommend_many(requests)
    assert_alike(as_replies(replies[-8:]), [model.recommend_many([request])[0] for request in requests[-8:]])


def test_threads_give_the_replies_of_one_and_leave_the_callers_limit_alone(model, requests):
    before, found = torch.get_num_threads(), []
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            found.append(model.recommend_many(requests))
            model.recommend()
            assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)
    assert_alike(*found)


def test_wide_radii_are_searched_a_few_at_a_time_with_the_same_replies(model, requests, monkeypatch):
    wide = [request | {"radius_km": 2, "lat": 38.5, "lon": -97.0} for request in requests[:24]]
    expected, sizes, eligible = model.recommend_many(wide), [], model.eligible
    monkeypatch.setattr(batching, "MOST_LISTED", 300)
    monkeypatch.setattr(model, "eligible", lambda some, own: sizes.append(len(own)) or eligible(some, own))
    assert_alike(model.recommend_many(wide), expected)
    assert 1 < max(sizes) < 8


@pytest.mark.parametrize("zone", [None, UTC])
def test_typed_and_written_times_give_one_reply(model, zone):
    typed = {"time": NOON.replace(tzinfo=zone), "history": visits(["sim004", "sim002", "sim008"], zone)}
    history = [visit | {"time": visit["time"].isoformat()} for visit in typed["history"]]
    tables = as_table([typed]), as_table([{"time": typed["time"].isoformat(), "history": history}])
    assert [Histories.of_column(table["history"]) is None for table in tables] == [False, True]
    assert model.recommend_table(tables[0]) == model.recommend_table(tables[1])


@pytest.mark.parametrize(
    ("bad", "named"),
    [
        ({"k": 0}, '"k"'),
        ({"lat": 38.5}, '"lon"'),
        ({"history": visits(["sim001"], weight=-1.0)}, "history.0.weight"),
        ({"history": visits(["sim001"], weight=float("nan"))}, "history.0.weight"),
        ({"history": visits([None])}, "history.0.place_id"),
        ({"history": [None]}, "history.0"),
        ({"history": visits(["sim001"], time=None)}, "history.0.time"),
        ({"history": visits(["sim001"], time=datetime(1970, 6, 1))}, "history.0.time"),
        ({"history": visits(["sim001"], stars=5)}, "history.0.stars"),
    ],
)
def test_a_bad_row_names_its_key_and_spoils_no_other(model, bad, named):
    good = {"time": NOON, "history": visits(["sim004", "sim002"])}
    replies = model.recommend_table(as_table([good, bad, good]))
    assert named in replies["error"][1].as_py()
    assert_alike(as_replies(replies), [model.recommend(**good), Reply(places=[], notes=[]), model.recommend(**good)])


def test_no_rows_and_only_bad_rows_keep_the_schema(model):
    assert model.recommend_table(pd.DataFrame({"user": []})) == REPLY.empty_table()
    assert model.recommend_table(pa.table({"k": [0, -1]}))["places"].to_pylist() == [[], []]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (pa.table({"user_id": ["u1"]}), '"user_id"'),
        (pa.table([["u1"], ["u2"]], ["user", "user"]), "no two of one name"),
        (pd.DataFrame({"user_id": [1, 2]}).set_index("user_id"), 'did you mean "user"'),
        (pd.DataFrame({"exclude": [["a"], [1]]}), '"exclude" of the requests mixes types'),
        (pd.DataFrame(index=range(2)), "at least one column"),
        (pl.LazyFrame({"user": ["u1"]}), r"\.collect\(\)"),
        ("requests.parquet", "pandas, Polars or Arrow"),
        (pa.table({"time": pa.array([1 << 40], pa.timestamp("s"))}), '"time"'),
    ],
)
def test_a_table_that_cannot_be_read_is_refused(model, table, message):
    with pytest.raises(InputError, match=message):
        model.recommend_table(table)
