"""Requests and changes that are cut from frames, where IDs turn into floats and gaps into NaN."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from towns import BARELY, ids

import wherenext
from wherenext import InputError, Reply, Request, cluster
from wherenext.data.read import read_tables

TIME = "2025-02-01T12:00"
PLACES = pd.DataFrame({"place_id": [11, 12, 13], "lat": [52.5, 52.51, 52.52], "lon": [13.4] * 3})


@pytest.fixture(scope="module")
def berlin():
    times = pd.date_range("2025-01-06", periods=60, freq="h")
    visits = pd.DataFrame({"user_id": [1, 2, 3] * 20, "place_id": [11, 12, 13] * 20, "time": times})
    return wherenext.fit(PLACES, visits, compact=BARELY)


def as_replies(table):
    assert table["error"].null_count == len(table)
    return [Reply.model_validate(row) for row in table.to_pylist()]


def test_a_whole_float_is_the_id_of_that_number_however_it_comes(berlin):
    def request(kind):
        history = [{"place_id": kind(12), "time": "2025-01-31T12:00"}]
        return {"user": kind(1), "time": TIME, "exclude": [kind(11)], "history": history, "new_only": True}

    text = Request(**request(str))
    assert Request(**request(float)) == Request(**request(int)) == Request.checked(request(np.float32)) == text
    assert Request.model_validate_json(json.dumps(request(float))) == text
    assert Request(history=iter(request(float)["history"])).history == text.history
    assert Request(user="1.0").user == "1.0"
    for frame in pd.DataFrame, pl.DataFrame:
        assert [ids(reply) for reply in as_replies(berlin.recommend_table(frame([request(float)])))] == [["13"]]


@pytest.mark.parametrize(
    "frame",
    [
        pd.DataFrame({"user": [1, 2, None], "time": TIME}),
        pd.DataFrame({"user": [1, "2", None], "time": TIME}),
        pl.DataFrame({"user": [1.0, 2.0, np.nan], "time": TIME}),
    ],
)
def test_a_column_of_users_may_have_gaps_or_mixed_types(berlin, frame):
    assert as_replies(berlin.recommend_table(frame)) == [berlin.recommend(user, time=TIME) for user in ("1", "2", None)]


@pytest.mark.parametrize("gap", [None, np.nan, np.float32("nan"), pd.NA, pd.NaT, np.datetime64("NaT", "s")])
def test_a_missing_value_is_an_absent_key(gap):
    assert Request.checked(dict.fromkeys(Request.model_fields, gap)) == Request()


def test_a_bad_request_among_many_is_named_by_its_position(berlin):
    with pytest.raises(InputError, match=r'^requests\[2\]: .*"near".*use "lat" and "lon"'):
        berlin.recommend_many([{}, Request(), {"near": (52.5, 13.4)}])


def test_update_takes_float_ids(berlin, tmp_path):
    berlin.save(tmp_path / "model")
    after = wherenext.update(tmp_path / "model", forget_users=pd.Series([3, None]), close=11.0)
    assert list(after.visits.users) == ["1", "2"]
    assert after.places.closed.tolist() == [True, False, False]


def test_a_named_range_index_is_a_column_in_every_reader(berlin, tmp_path):
    frame = pd.DataFrame({"time": TIME}, pd.RangeIndex(3, 0, -1, name="user"))
    expected = [berlin.recommend(user, time=TIME) for user in "321"]
    for table in frame, pa.table(frame):
        assert as_replies(berlin.recommend_table(table)) == expected
    berlin.save(tmp_path / "model")
    frame.to_parquet(tmp_path / "requests.parquet", row_group_size=2)
    cluster.recommend(tmp_path / "model", tmp_path / "requests.parquet", tmp_path / "replies", rows_per_part=1)
    assert as_replies(pq.read_table(tmp_path / "replies")) == expected

    places = PLACES.drop(columns="place_id").set_axis(pd.RangeIndex(11, 14, name="place_id"))
    places.to_parquet(tmp_path / "places.parquet")
    for table in places, pa.table(places), tmp_path / "places.parquet":
        assert read_tables(table, None).places.ids == ["11", "12", "13"]


def test_a_location_far_from_every_place_is_noted_with_the_swap_that_would_fit(berlin):
    def notes(near, **keys):
        return " ".join(berlin.recommend(near=near, k=2, **keys).notes)

    assert notes((52.5, 13.4)) == ""
    assert notes((48.0, 13.4)).startswith("The best place is 50")
    assert "swapped" not in notes((48.0, 13.4)) + notes((52.0, 13.4), radius_km=1)
    assert notes((13.4, 52.5)).count("The best place is 5,55") == 1
    for keys in {}, {"radius_km": 3}:
        assert "swapped: there are places near latitude 52.5, longitude 13.4" in notes((13.4, 52.5), **keys)
