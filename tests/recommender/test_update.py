import shutil
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
from towns import BARELY, always_open, ids, places_at, wander

import wherenext
from wherenext.data.read import read_visits
from wherenext.data.write import write_csv
from wherenext.describe.cache import key_of, open_cache
from wherenext.recommender.folder import read_manifest
from wherenext.recommender.updating import update

TIME = "2025-06-02T12:00"


@pytest.fixture
def folder(model_folder, tmp_path):
    return shutil.copytree(model_folder, tmp_path / "model")


def id_of(model):
    return dict(zip(model.places.ids, map(tuple, model.catalogue.codes.tolist()), strict=True))


def test_added_and_edited_places_move_no_id_and_no_visit(model, city, folder):
    twins = always_open(city.places)[:30].to_pylist()
    twins = [twin | {"place_id": f"{'az'[row % 2]}{row}"} for row, twin in enumerate(twins)]
    update(folder, places=pa.Table.from_pylist(twins))
    update(folder, places=pa.table({"place_id": ["sim001"], "name": ["Quokka Lodge"]}))
    after = wherenext.load(folder)
    assert id_of(model).items() <= id_of(after).items()
    assert len(set(id_of(after).values())) == len(model.places) + 30
    assert np.array_equal(np.take(after.places.ids, after.visits.place), np.take(model.places.ids, model.visits.place))
    (found,) = after.recommend(query="quokka lodge", k=1).places
    assert (found.place_id, found.category) == ("sim001", model.places.text("category")[1])


def test_a_new_twin_next_door_to_a_favourite_reaches_the_top_of_a_new_only_list(model, city, folder):
    users, rows = model.visits.users[:20], {row["place_id"]: row for row in always_open(city.places).to_pylist()}
    favourites = [ids(model.recommend(user, time=TIME, k=1))[0] for user in users]
    twins = [rows[name] | {"place_id": f"twin-{name}", "lat": rows[name]["lat"] + 1e-4} for name in set(favourites)]
    after = update(folder, places=pa.Table.from_pylist(twins))
    lists = [ids(after.recommend(user, time=TIME, new_only=True)) for user in users]
    assert np.mean([f"twin-{name}" in found for name, found in zip(favourites, lists, strict=True)]) >= 0.8


def test_newcomers_keep_the_scores_a_distribution_that_no_filter_changes(model, city, folder):
    twin = always_open(city.places)[:1].set_column(0, "place_id", pa.array(["twin"]))
    update(folder, places=twin)
    after, request = update(folder, close="sim005"), {"near": (twin["lat"][0].as_py(), twin["lon"][0].as_py())}
    assert [after.places.ids[row] for row in wherenext.load(folder).catalogue.added] == ["twin"]
    everything = update(folder, reopen="sim005").recommend(time=TIME, k=300, **request).places
    assert sum(place.score for place in everything) == pytest.approx(1, abs=1e-3)
    assert wherenext.load(folder).recommend(time=TIME, include=["twin"], **request).places[0] in everything


def test_a_closed_place_returns_by_no_path_until_it_is_reopened(model, city, folder):
    user = model.visits.users[0]
    before = model.recommend(user, time=TIME)
    best = before.places[0]
    update(folder, close=best.place_id)
    closed = update(folder, places=always_open(city.places), visits=city.visits[:-600])
    requests = [{"user": user}, {}, {"include": [best.place_id]}, {"query": best.name}, {"max_per_category": 200}]
    requests += [{"lat": best.lat, "lon": best.lon, "radius_km": 0.1}, {"categories": [best.category]}]
    for reply in closed.recommend_many(request | {"k": 200} for request in requests):
        assert best.place_id not in ids(reply)
    assert update(folder, reopen=[best.place_id]).recommend(user, time=TIME) == before


def test_appended_visits_give_the_log_of_one_file_and_a_second_sending_changes_nothing(model, city, folder):
    after = update(folder, visits=city.visits[-900:], places=always_open(city.places))
    whole = read_visits(city.visits, model.places)
    for name, column in whole.columns.items():
        np.testing.assert_array_equal(after.visits.columns[name], column)
    assert (after.visits.users, after.visits.queries) == (whole.users, whole.queries)
    manifest = read_manifest(folder)
    update(folder, visits=city.visits[-900:], places=always_open(city.places))
    assert read_manifest(folder) == manifest


def test_equal_searches_in_one_file_all_count(model, folder):
    def searches(count):
        return pa.Table.from_pylist([{"place_id": "sim001", "query": "noodles", "lat": 38.5, "lon": -97.0}] * count)

    added = [len(update(folder, visits=searches(count)).visits) - len(model.visits) for count in (3, 3, 2, 5)]
    assert added == [3, 3, 3, 5]


def test_a_new_user_is_known_after_one_visit(folder):
    after = update(folder, visits=pa.table({"user_id": ["007"], "place_id": ["sim042"], "time": ["2025-06-01T12:00"]}))
    history = [{"place_id": "sim042", "time": "2025-06-01T12:00"}]
    assert after.recommend("007", time=TIME).notes == []
    assert "sim042" in ids(after.recommend("007", time=TIME, k=30, include=[visit["place_id"] for visit in history]))
    assert "sim042" not in ids(after.recommend("007", time=TIME, k=200, new_only=True))


def test_nothing_of_a_forgotten_user_stays_in_the_folder_or_the_cache(tmp_path, caplog):
    places = places_at([1.0, 1.01, 1.02], [2.0] * 3, category=["Café", "Gym", "Clinic"])
    own = {"user_id": "zebulon", "place_id": "p2", "time": datetime(2025, 1, 7, 3), "query": "rash cream"}
    own |= {"search_id": "errand-77", "lat": 1.23456, "lon": 2.0}
    others = [dict.fromkeys(own) | row for row in wander(["p0", "p1"]).to_pylist()]
    visits = pa.Table.from_pylist([own, own | {"user_id": None, "place_id": "p1"}, *others])
    before = wherenext.fit(places, visits, compact=BARELY, out=tmp_path / "model")
    (tmp_path / "model" / ".checkpoints").mkdir()
    shutil.copytree(next(tmp_path.glob("model/contents-*")), tmp_path / "model" / ".draft-0000aaaa")
    with open_cache(None) as cache:
        cache.put([(key_of("profile"), b"visits clinics")], ["zebulon"])

    with caplog.at_level("INFO", "wherenext"):
        after = update(tmp_path / "model", forget_users="zebulon")
    assert "Only a new fit" in caplog.text
    assert len(list((tmp_path / "model").iterdir())) == 3
    for path in filter(lambda path: path.is_file(), tmp_path.rglob("*")):
        text = str(pq.read_table(path).to_pylist()).encode() if path.suffix == ".parquet" else path.read_bytes()
        assert not any(trace in text for trace in (b"zebulon", b"rash", b"errand-77", b"1.23456")), path
    with open_cache(None) as cache:
        assert cache.get(key_of("profile")) is None
    assert "nights" in before.catalogue.profiles[2]
    assert after.catalogue.profiles[2] == ""
    assert not np.array_equal(after.catalogue.vectors[2], before.catalogue.vectors[2])
    assert "Unknown user" in after.recommend("zebulon").notes[0]
    assert [len(after.recommend("u2", new_only=True).places), len(after.visits)] == [1, 60]


def test_a_model_of_own_vectors_takes_vectors_for_its_new_places(tmp_path):
    vectors = np.random.default_rng(0).normal(size=(20, 6))
    np.save(tmp_path / "old.npy", vectors)
    np.save(tmp_path / "new.npy", vectors[[7, 3]])
    places, folder = places_at([1.0] * 20, [2.0] * 20), tmp_path / "model"
    wherenext.fit(places, wander(["p0", "p1"]), encoder={"vectors": tmp_path / "old.npy"}, compact=BARELY, out=folder)
    new = pa.table({"place_id": ["z", "a"], "lat": [1.0, 1.0], "lon": [2.0, 2.0]})
    with pytest.raises(wherenext.InputError, match="Give vectors for the new places"):
        update(folder, places=new)
    update(folder, places=new, vectors=tmp_path / "new.npy")
    found = id_of(update(folder, forget_users=["u0"], places=pa.table({"place_id": ["a"], "name": ["Inn"]})))
    assert (found["z"][:3], found["a"][:3]) == (found["p7"][:3], found["p3"][:3])


def test_no_writer_loses_the_change_of_another(model, folder):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda name: update(folder, close=name), model.places.ids[:4]))
    assert wherenext.load(folder).places.closed.sum() == 4


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "nothing to update"),
        (["--close", "sim001", "--close", "nowhere"], 'Cannot close "nowhere"'),
        (["--close", "sim001", "--reopen", "sim001"], "both close and reopen"),
        (["--close", "sim001", "--visits", "bad.csv"], "bad.csv"),
    ],
)
def test_a_refused_update_changes_nothing(run, folder, monkeypatch, words, message):
    monkeypatch.chdir(folder.parent)
    write_csv(wander(["nowhere"]), "bad.csv")
    manifest = read_manifest(folder)
    code, _, messages = run("update", folder, *words)
    assert (code, read_manifest(folder)) == (2, manifest)
    assert message in messages


def test_the_command_says_what_it_changed(run, city, folder, tmp_path):
    (tmp_path / "places.csv").write_text("place_id,lat,lon\nnew,38.5,-97\nsim002,38.5,-97\n")
    write_csv(city.visits[-700:], tmp_path / "visits.csv")
    tables = "--places", tmp_path / "places.csv", "--visits", tmp_path / "visits.csv"
    user = city.visits["user_id"][0].as_py()
    code, _, messages = run("update", folder, *tables, "--close", "sim001", "--forget-user", user, "--forget-user", "x")
    assert code == 0
    assert "Places: 1 added, 1 edited, 1 closed, 0 reopened." in messages
    assert "Added 600 visits. The model had the other 100 already." in messages
    assert f"Erased {pc.sum(pc.equal(city.visits['user_id'], user)).as_py()} visits" in messages
    assert 'no user "x"' in messages


def test_a_folder_that_is_no_model_is_left_alone(tmp_path):
    with pytest.raises(wherenext.ModelError, match="not a wherenext model"):
        update(tmp_path, close="p0")
    assert list(tmp_path.iterdir()) == []


def test_an_update_gives_the_network_no_input_that_it_was_not_trained_on(tmp_path):
    places, here = places_at([1.0, 1.01, 1.02], [2.0] * 3), {"near": (1, 2)}
    searches = pa.table({"place_id": ["p0", "p1"] * 20, "query": ["tea"] * 40, "lat": [1.0] * 40, "lon": [2.0] * 40})
    wherenext.fit(places, searches, out=tmp_path / "model", compact=BARELY)
    update(tmp_path / "model", visits=wander(["p2"], count=1))
    model = wherenext.load(tmp_path / "model")
    assert model.recommend(time="2025-06-02T08:00", **here) == model.recommend(time="2025-06-07T22:00", **here)
