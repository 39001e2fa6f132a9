import shutil

import numpy as np
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from folders import names_in
from towns import places_at

import wherenext
from wherenext.cluster import Cluster, embed, encode, job
from wherenext.cluster.parts import split
from wherenext.cluster.saved import Saved
from wherenext.errors import InputError, ModelError, ServiceError
from wherenext.sid import spell


def matrix(column):
    return np.array(column.to_pylist())


def written(table, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(table, path)
    return path


@pytest.fixture(scope="module")
def updated(model_folder, catalogue, tmp_path_factory):
    copy = shutil.copytree(model_folder, tmp_path_factory.mktemp("updated") / "model")
    return wherenext.update(copy, places=catalogue)


@pytest.mark.parametrize("rows_per_part", [17, 1000])
def test_ids_are_distinct_and_those_that_update_gives(
    model_folder, catalogue, catalogue_folder, updated, tmp_path, rows_per_part
):
    encode(model_folder, catalogue_folder, tmp_path / "ids", rows_per_part=rows_per_part)
    ids = pq.read_table(tmp_path / "ids")
    expected = updated.catalogue.codes[updated.places.rows(catalogue["place_id"].to_pylist())]
    assert ids["place_id"].equals(catalogue["place_id"])
    assert ids["sid"].to_pylist() == spell(expected)
    assert np.array_equal(matrix(ids["codes"]), expected)
    assert len(ids["sid"].unique()) == len(catalogue)


def test_vectors_are_those_that_update_gives(model_folder, catalogue, catalogue_folder, updated, tmp_path):
    embed(model_folder, catalogue_folder, tmp_path / "vectors", rows_per_part=64)
    vectors = matrix(pq.read_table(tmp_path / "vectors")["vector"])
    rows = updated.places.rows(catalogue["place_id"].to_pylist())
    is_new = np.isin(rows, updated.catalogue.added)
    assert np.array_equal(vectors[is_new].astype(np.float16), updated.catalogue.vectors[rows[is_new]])


def test_a_saved_tokenizer_of_own_vectors_gives_what_extending_it_would(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    places, vectors = places_at(*rng.uniform(0, 1, (2, 120))), rng.normal(3, 1, (120, 6))
    for name, count in (("some", 50), ("all", 120)):
        written(places[:count].append_column("vector", [vectors[:count].tolist()]), tmp_path / f"{name}.parquet")
        np.save(name, vectors[:count])
    run("tokenize", "some.parquet", "--vectors", "some.npy", "--codes", "3,3,3", "--out", "1.csv", "--save", "saved")
    assert run("batch", "encode", "saved", "all.parquet", "--out", "ids", "--rows-per-part", 25)[0] == 0
    run("tokenize", "all.parquet", "--vectors", "all.npy", "--out", "2.csv", "--extend", "saved")
    assert pq.read_table("ids").select(["place_id", "sid"]).equals(pyarrow.csv.read_csv("2.csv"))


def test_a_folder_such_as_city_paris_gives_its_rows_that_column(model_folder, tmp_path):
    written(places_at([1.0], [1.0]), tmp_path / "nested" / "category=Bakery" / "0.parquet")
    plain = written(places_at([1.0], [1.0], category=["Bakery"]), tmp_path / "plain.parquet")
    embed(model_folder, tmp_path / "nested", tmp_path / "one")
    embed(model_folder, plain, tmp_path / "other")
    assert pq.read_table(tmp_path / "one").equals(pq.read_table(tmp_path / "other"))


@pytest.mark.parametrize("work", [embed, encode])
@pytest.mark.parametrize("rows_per_part", [2, 100])
def test_a_repeated_place_is_refused_in_one_part_or_across_two(model_folder, tmp_path, work, rows_per_part):
    source = written(places_at([1.0] * 4, [1.0] * 4).take([0, 1, 2, 1]), tmp_path / "places.parquet")
    with pytest.raises(InputError, match=r'"p1" is in \S+places.parquet, rows 1 to'):
        work(model_folder, source, tmp_path / "out", rows_per_part=rows_per_part)
    assert names_in(tmp_path) == ["places.parquet"]


def test_a_bad_row_is_named_by_its_row_in_the_file_or_set_aside(run, model_folder, tmp_path):
    source = written(places_at([1.0, 2, 3, 95, 5], [100.0] * 5), tmp_path / "places.parquet")
    words = "batch", "encode", model_folder, source, "--out", tmp_path / "out", "--rows-per-part", 2
    code, _, messages = run(*words)
    assert (code, names_in(tmp_path)) == (2, ["places.parquet"])
    assert "row 4: 95" in messages
    assert run(*words, "--skip-bad-rows", tmp_path / "bad.csv")[0] == 0
    assert pq.read_table(tmp_path / "out")["place_id"].to_pylist() == ["p0", "p1", "p2", "p4"]
    assert pyarrow.csv.read_csv(tmp_path / "bad.csv")["row"].to_pylist() == [4]


@pytest.mark.parametrize("work", [embed, encode])
def test_a_part_with_only_bad_rows_is_set_aside_but_a_whole_table_of_them_is_refused(model_folder, tmp_path, work):
    places, reading = places_at([1.0, 95, 3], [100.0] * 3), {"skip_bad_rows": tmp_path / "bad.csv"}
    with pytest.raises(InputError, match='no row of the table can be used: column "lat"'):
        work(model_folder, written(places[1:2], tmp_path / "a.parquet"), tmp_path / "out", reading=reading)
    work(model_folder, written(places, tmp_path / "a.parquet"), tmp_path / "out", reading=reading, rows_per_part=1)
    assert pq.read_table(tmp_path / "out")["place_id"].to_pylist() == ["p0", "p2"]
    assert pyarrow.csv.read_csv(tmp_path / "bad.csv")["row"].to_pylist() == [2]


def test_a_column_can_be_named_and_must_then_exist(run, model_folder, tmp_path):
    source = written(places_at([1.0], [1.0], shop=["007"]), tmp_path / "places.parquet")
    words = "batch", "encode", model_folder, source, "--out", tmp_path / "out", "--column"
    assert 'there is no column "store"' in run(*words, "place_id=store")[2]
    run(*words, "place_id=shop")
    assert pq.read_table(tmp_path / "out")["place_id"].to_pylist() == ["007"]


@pytest.mark.parametrize("vector", [None, [1.0], "text", "NaN"])
def test_a_vector_that_does_not_fit_is_refused(model, model_folder, tmp_path, vector):
    vector = [np.nan] * model.catalogue.vectors.shape[1] if vector == "NaN" else vector
    source = written(places_at([1.0], [1.0], vector=[vector]), tmp_path / "places.parquet")
    with pytest.raises(InputError, match='column "vector" must hold'):
        encode(model_folder, source, tmp_path / "out")


def test_another_models_vectors_are_refused(run, model_folder, catalogue_folder, tmp_path):
    run("tokenize", catalogue_folder, "--out", tmp_path / "ids.csv", "--save", tmp_path / "other")
    embed(tmp_path / "other", catalogue_folder, tmp_path / "vectors")
    with pytest.raises(InputError, match="another model"):
        encode(model_folder, tmp_path / "vectors", tmp_path / "ids")


def test_nothing_on_disk_is_overwritten(run, model_folder, catalogue_folder, tmp_path):
    (mine := tmp_path / "mine.txt").write_text("mine")
    for options in ([tmp_path], [mine], [catalogue_folder / "out"], [tmp_path / "out", "--skip-bad-rows", mine]):
        assert run("batch", "embed", model_folder, catalogue_folder, "--out", *options)[0] == 2
    assert (names_in(tmp_path), mine.read_text()) == (["mine.txt"], "mine")
    assert not (catalogue_folder / "out").exists()


def test_a_worker_refuses_a_model_that_changed_since_the_job_began(model_folder, city, tmp_path):
    saved = Saved.at(shutil.copytree(model_folder, tmp_path / "model"))
    wherenext.update(saved.path, close=city.places["place_id"][0].as_py())
    with pytest.raises(ModelError, match="changed while the job ran"):
        saved.register()


@pytest.mark.parametrize("inside", ["out", "places"])
def test_skipped_rows_are_not_written_into_the_input_or_the_output(model_folder, tmp_path, inside):
    places = written(places_at([1.0], [2.0]), tmp_path / "places" / "a.parquet").parent
    with pytest.raises(InputError, match="would change"):
        embed(model_folder, places, tmp_path / "out", reading={"skip_bad_rows": tmp_path / inside / "skipped.csv"})
    assert (names_in(tmp_path), names_in(places)) == (["places"], ["a.parquet"])


def test_a_part_that_keeps_killing_its_worker_ends_the_job(catalogue_folder, tmp_path):
    def die(sheet):
        raise SystemExit

    with job.writing(split(catalogue_folder, 100), tmp_path / "out", []) as doomed:
        worker = job.Worker(doomed, die)
        for _ in range(job.MOST_ATTEMPTS):
            with pytest.raises(SystemExit):
                worker(1)
        with pytest.raises(ServiceError, match="rows 101 to 200: 4 workers died"):
            worker(1)


@pytest.mark.parametrize("address", ["", "local", "6379", "ray://127.0.0.1:10001"])
def test_an_address_that_is_not_a_running_head_is_refused_unused(address):
    with pytest.raises(InputError, match="not the address"):
        Cluster(address)
