from datetime import UTC, datetime
from types import SimpleNamespace

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from wherenext.cluster import recommend
from wherenext.errors import InputError


@pytest.fixture
def replies_to(model_folder, tmp_path):
    def replies_to(table, **options):
        pq.write_table(table, tmp_path / "requests.parquet")
        recommend(model_folder, tmp_path / "requests.parquet", tmp_path / "replies", **options)
        return pq.read_table(tmp_path / "replies")

    return replies_to


def ids(replies):
    return [[place["place_id"] for place in places or []] for places in replies["places"].to_pylist()]


def test_replies_are_the_models_own_in_order_beside_the_kept_columns(model, requests, replies_to):
    replies = replies_to(requests[:50], keep=["request_id", "user"], rows_per_part=16)
    expected = model.recommend_table(requests[:50].drop_columns("request_id"))
    assert replies.column_names == ["request_id", "user", "places", "notes", "error"]
    assert replies.select(["request_id", "user"]).equals(requests[:50].select(["request_id", "user"]))
    assert ids(replies) == ids(expected)
    assert [row for row, error in enumerate(replies["error"].to_pylist()) if error] == [7]


@pytest.mark.parametrize("times", [None, [None, datetime(2025, 3, 1, 9), None], ["2025-03-01T09:00Z", None, None]])
def test_every_request_without_a_time_gets_the_moment_when_the_job_began(model, city, replies_to, monkeypatch, times):
    began = datetime(2025, 3, 4, 23, tzinfo=UTC)
    monkeypatch.setattr("wherenext.cluster.requests.datetime", SimpleNamespace(now=lambda zone: began))
    users = city.users[:3]
    replies = replies_to(pa.table({"user": users} | ({"time": times} if times else {})), rows_per_part=2)
    expected = [
        model.recommend(user, time=time or began) for user, time in zip(users, times or [None] * 3, strict=True)
    ]
    scores = [places[0]["score"] for places in replies["places"].to_pylist()]
    assert scores == pytest.approx([reply.places[0].score for reply in expected], rel=1e-4)


def test_the_index_that_pandas_writes_is_not_taken_for_a_key(replies_to):
    requests = pa.Table.from_pandas(pd.DataFrame({"k": [1, 2, 3]}).iloc[[2, 0, 1]])
    assert requests.num_columns == 2
    assert [len(each) for each in ids(replies_to(requests))] == [3, 1, 2]


def test_a_request_needs_no_key_at_all(replies_to):
    assert [len(each) for each in ids(replies_to(pa.table({"row": [1, 2]}), keep="row"))] == [10, 10]


@pytest.mark.parametrize(
    ("keep", "message"), [((), 'no key "radius"'), (["radius", "row"], 'no column "row"'), ("notes", "Cannot keep")]
)
def test_a_column_is_never_dropped_or_made_up_in_silence(replies_to, keep, message):
    with pytest.raises(InputError, match=message):
        replies_to(pa.table({"radius": [3]}), keep=keep)


def test_a_csv_file_is_not_called_a_damaged_parquet_file(model_folder, tmp_path):
    (tmp_path / "requests.csv").write_text("user,k\n7,3\n")
    with pytest.raises(InputError, match="Save it as Parquet"):
        recommend(model_folder, tmp_path / "requests.csv", tmp_path / "replies")
