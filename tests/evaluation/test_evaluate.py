import math
from collections import Counter, defaultdict
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from towns import BARELY, ids, places_at, wander

import wherenext
from wherenext import cluster
from wherenext.evaluation.evaluate import read_later
from wherenext.evaluation.metrics import accuracy, estimate


@pytest.fixture(scope="module")
def tables(model, city):
    return {table.title: table for table in wherenext.evaluate(model, city.visits[-600:]).tables}


@pytest.fixture(scope="module")
def cases(city):
    """Each later visit without a query, with its user's earlier visits, rebuilt in the plainest way."""
    histories, found = defaultdict(list), []
    for number, row in enumerate(city.visits.to_pylist()):
        history = histories[row["user_id"]]
        if number >= len(city.visits) - 600 and not row["query"]:
            found.append((row, list(history)))
        history.append({"place_id": row["place_id"], "time": row["time"]})
    return found


def test_the_figures_are_those_of_real_requests(model, tables, cases):
    replies = model.recommend_many(
        {"user": row["user_id"], "time": row["time"], "history": past} for row, past in cases
    )
    ranks = [
        [*ids(reply), row["place_id"]].index(row["place_id"]) + 1
        for reply, (row, _) in zip(replies, cases, strict=True)
    ]
    found = tables["Next place"].rows["wherenext"]
    assert found["Acc@5"].value == pytest.approx(np.mean([rank <= 5 for rank in ranks]))
    assert found["MRR@10"].value == pytest.approx(np.mean([(rank <= 10) / rank for rank in ranks]))
    assert found["km"].value == pytest.approx(np.mean([p.distance_km for r in replies for p in r.places]), abs=1e-3)
    assert found["coverage"].value == len({place for reply in replies for place in ids(reply)}) / len(model.places)


def test_the_baselines_equal_plain_counting(city, tables, cases):
    popularity = Counter(city.visits[:-600]["place_id"].to_pylist())

    def best(scores):
        return min(scores, key=lambda place: (-scores[place], -popularity[place], place))

    most_visited = [best(Counter(visit["place_id"] for visit in past)) == row["place_id"] for row, past in cases]
    rows = tables["Next place"].rows
    assert rows["most visited"]["Acc@1"].value == pytest.approx(np.mean(most_visited))
    assert rows["popular"]["Acc@1"].value == np.mean([row["place_id"] == best(popularity) for row, _ in cases])


def test_every_case_counts_once_as_a_return_or_a_new_place(tables, cases):
    returns = sum(any(visit["place_id"] == row["place_id"] for visit in past) for row, past in cases)
    assert tables["Next place"].cases + tables["Search"].cases == 600
    assert (tables["Next place, returns"].cases, tables["Next place, new places"].cases) == (
        returns,
        len(cases) - returns,
    )


@pytest.mark.parametrize(("title", "baselines"), [("Next place", 5), ("Search", 3)])
def test_the_model_beats_every_baseline_in_the_simulated_city(tables, title, baselines):
    ours, *others = (row["Acc@1"].value for row in tables[title].rows.values())
    assert len(others) == baselines
    assert ours > max(others)


def test_search_has_the_measures_of_the_paper(tables):
    wanted = {"Acc@1", "Acc@50", "Acc@100", "NDCG@50", "NDCG@100", "E–W km", "N–S km", "same category"}
    assert wanted <= set(tables["Search"].rows["wherenext"])


def test_marked_rows_are_the_cases_and_the_others_are_history(model, city):
    later = city.visits[-600:].drop_columns(["query", "lat", "lon"])
    marked = later.append_column("split", pa.array(["valid"] * 550 + ["test"] * 50))
    assert wherenext.evaluate(model, marked, cases=("split", "test")).tables[0].cases == 50
    users, contexts = city.visits["user_id"].to_pylist(), read_later(model, marked, ("split", "test")).contexts
    earlier = [users[:row].count(users[row]) for row in range(len(users) - 50, len(users))]
    assert sorted((contexts.stop - contexts.start).tolist()) == sorted(earlier)


def test_discovery_scores_only_new_places_among_new_places(model, city, tables):
    discovery = wherenext.evaluate(model, city.visits[-600:], new_only=True).tables[0]
    assert discovery.cases == tables["Next place, new places"].cases
    assert discovery.rows["habit"] == discovery.rows["popular"]


def test_a_model_is_not_tested_on_its_own_visits(model, city):
    with pytest.raises(wherenext.InputError, match="already in the model"):
        wherenext.evaluate(model, city.visits[-1200:])


@pytest.fixture(scope="module")
def split_by_user():
    """A model of u0's visits 10 to 19 and u1's first 60, and the whole log of each."""
    logs = [wander(["p0", "p1"], 80, users=1).set_column(0, "user_id", [[user] * 80]) for user in ("u0", "u1")]
    fitted = pa.concat_tables([logs[0][10:20], logs[1][:60]])
    return wherenext.fit(places_at([1.0, 1.1], [2.0, 2.0]), fitted, compact=BARELY), *logs


def test_visits_from_before_their_users_fitted_ones_are_refused(split_by_user):
    model, first, _ = split_by_user
    with pytest.raises(wherenext.InputError, match="10 of the 70 cases are earlier"):
        wherenext.evaluate(model, pa.concat_tables([first[:10], first[20:]]))


def test_a_split_within_each_user_is_scored_and_a_straggler_is_only_mentioned(split_by_user, caplog):
    model, first, second = split_by_user
    assert len(read_later(model, pa.concat_tables([first[20:], second[60:]]))) == 80
    assert "earlier" not in caplog.text
    assert len(read_later(model, pa.concat_tables([first[:1], first[20:]]))) == 61
    assert "1 of the 61 cases are earlier" in caplog.text


def test_every_call_that_reads_a_table_takes_its_options_as_a_dict(split_by_user, tmp_path):
    model, first, _ = split_by_user
    later, reading = first[20:].rename_columns(["user_id", "laden", "time"]), {"columns": {"place_id": "laden"}}
    assert wherenext.evaluate(model, later, reading=reading).tables[0].cases == 60
    model.save(tmp_path / "model")
    assert len(wherenext.update(tmp_path / "model", visits=later, reading=reading).visits) == 130
    pq.write_table(pa.table({"laden": ["new"], "lat": [1.0], "lon": [2.0]}), tmp_path / "places.parquet")
    for work in cluster.embed, cluster.encode:
        work(tmp_path / "model", tmp_path / "places.parquet", tmp_path / work.__name__, reading=reading)
        assert pq.read_table(tmp_path / work.__name__)["place_id"].to_pylist() == ["new"]
    with pytest.raises(wherenext.InputError, match='"colums": unknown key'):
        wherenext.evaluate(model, later, reading={"colums": {}})


def test_doubled_rows_cannot_give_their_answers_away(model, city):
    with pytest.raises(wherenext.InputError, match="repeat the user, time and place"):
        wherenext.evaluate(model, pa.concat_tables([city.visits[-100:]] * 2))


def test_a_model_is_not_tested_on_its_own_searches_even_without_times(city):
    searches = city.visits.drop_null().drop_columns(["user_id", "time"])
    with pytest.raises(wherenext.InputError, match="already in the model"):
        wherenext.evaluate(wherenext.fit(city.places, searches, compact=BARELY), searches)


@pytest.mark.parametrize(("searches", "seen"), [("abbb", [0, 1, 1, 1]), ("ab-b", [0, 1, 2, 1]), ("abab", [0, 1, 0, 1])])
def test_the_answers_to_one_search_do_not_see_each_other(model, searches, seen):
    later = {"place_id": model.places.ids[:4], "search_id": [name.strip("-") for name in searches]}
    later |= {"user_id": ["new"] * 4, "query": ["ramen"] * 4, "time": [f"2025-07-01T1{hour}:00" for hour in range(4)]}
    contexts = read_later(model, later).contexts
    assert (contexts.stop - contexts.start).tolist() == seen


@pytest.mark.parametrize("keys", [{"cases": "split=test"}, {"ks": [1.5]}, {"ks": [0]}])
def test_a_wrong_argument_is_explained(model, city, keys):
    with pytest.raises(wherenext.InputError, match=r'"cases"|Each k'):
        wherenext.evaluate(model, city.visits[-10:], **keys)


def test_measures_follow_their_definitions():
    measures = accuracy(np.array([1, 3, np.inf]), [1, 10])
    assert measures["Acc@1"].tolist() == [True, False, False]
    assert measures["NDCG@10"].tolist() == [1, 1 / math.log2(4), 0]
    assert measures["MRR@10"].tolist() == [1, 1 / 3, 0]


def test_repeating_a_users_cases_does_not_narrow_the_interval():
    hits, users = np.random.default_rng(0).random(400) < 0.4, np.arange(400)
    once = estimate(hits, users)
    assert once.margin == pytest.approx(1.96 * hits.std(ddof=1) / 20)
    assert estimate(np.tile(hits, 5), np.tile(users, 5)).margin == pytest.approx(once.margin)


def test_a_printed_table_has_a_line_for_each_method(tables):
    title, header, ours, *others = str(tables["Next place"]).splitlines()
    assert title == f"Next place: {tables['Next place'].cases} cases"
    assert header.split()[:3] == ["Acc@1", "Acc@5", "Acc@10"]
    assert ours.split()[1] == f"{tables['Next place'].rows['wherenext']['Acc@1'].value:.3f}"
    assert len(others) == 5


def test_answers_that_the_catalogue_rules_out_are_counted():
    limits = {"opening_hours": [None, "06:00-18:00", None, None], "delivery_km": [None, None, 5, None]}
    places = places_at([52.5, 52.5, 53.0, 52.5], [13.4] * 4, closed=[False, False, False, True], **limits)
    log = wander(places["place_id"].to_pylist(), 120, users=1)
    (table, *_) = wherenext.evaluate(wherenext.fit(places, log[:60], compact=BARELY), log[60:]).tables
    lost = sum(
        {"p1": not 6 <= visit["time"].hour < 18, "p2": last["place_id"] != "p2", "p3": True}.get(visit["place_id"], 0)
        for last, visit in pairwise(log[59:].to_pylist())
    )
    assert table.unreachable == lost
    assert f"60 cases, of which {lost} count as misses" in str(table)
    assert table.rows["wherenext"]["Acc@10"].value == pytest.approx(1 - lost / 60)
