import shutil

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from tiny_llm import only, tiny_model
from towns import BARELY, always_open, ids, places_at, wander

import wherenext
from wherenext.recommender.folder import read_manifest
from wherenext.recommender.updating import update
from wherenext.train import supervised

BRIEFLY = {"training": {"epochs": 0.05, "cooldown": 0.05}}
PLACES = places_at([1 + row / 100 for row in range(12)], [2.0] * 12)
VISITS = wander(PLACES["place_id"].to_pylist())
SHORT = BARELY | {"training": {"epochs": 0.1, "cooldown": 0.1}}


@pytest.fixture
def folder(model_folder, tmp_path):
    return shutil.copytree(model_folder, tmp_path / "model")


def test_a_refit_keeps_the_ids_and_closures_and_starts_from_the_old_weights(model, city, folder):
    update(folder, close="sim001")
    newcomer = always_open(city.places)[:1].set_column(0, "place_id", pa.array(["new"]))
    places = pa.concat_tables([always_open(city.places)[1:], newcomer])
    visits = city.visits.filter(pc.not_equal(city.visits["place_id"], "sim000"))
    refitted = wherenext.fit(places, visits, start=folder, compact=BRIEFLY)
    assert (refitted.catalogue.codes[refitted.places.rows(model.places.ids)] == model.catalogue.codes).all()
    assert set(refitted.places.ids) - set(ids(refitted.recommend(k=300))) == {"sim000", "sim001"}
    assert len(refitted.visits) == len(visits)
    assert refitted.curve[0].loss < model.curve[0].loss - 1


def test_a_refit_without_tables_trains_on_the_updated_log(run, city, folder, tmp_path):
    update(folder, visits=city.visits[-600:])
    before = read_manifest(folder).sha256
    (tmp_path / "brief.toml").write_text("[compact.training]\nepochs = 0.05\ncooldown = 0.05")
    code, _, messages = run("fit", "--from", folder, "--out", folder, "--config", tmp_path / "brief.toml")
    assert code == 0
    assert "Training on 6,000 visits" in messages
    changed = {name for name, checksum in read_manifest(folder).sha256.items() if checksum != before[name]}
    assert changed == {"settings.json", "curve.json", "generator/compact.json", "generator/compact.safetensors"}


@pytest.mark.parametrize("settings", [{"tokenizer": "pro-geo"}, {"compact": {"width": 16}}, {"generator": "other"}])
def test_a_refit_refuses_settings_that_would_change_the_ids_or_the_network(folder, settings):
    with pytest.raises(wherenext.InputError, match=f'other "{next(iter(settings))}" settings'):
        wherenext.fit(start=folder, **settings)


def test_a_refit_refuses_another_generator_in_a_file_too(folder, tmp_path):
    (tmp_path / "other.toml").write_text('generator = "other"')
    with pytest.raises(wherenext.InputError, match='other "generator" settings'):
        wherenext.fit(start=folder, config=tmp_path / "other.toml")


def test_an_llm_takes_new_places_and_is_refitted_like_the_compact_model(tmp_path):
    llm = {"history": 3, "rank": 2, "tasks": only(next_id=1), "training": {"epochs": 0.1, "cooldown": 0}}
    first = wherenext.fit(PLACES, VISITS, generator=tiny_model(), llm=llm, out=tmp_path)
    twins = pa.table({"place_id": [f"twin{number}" for number in range(20)], "lat": [1.0] * 20, "lon": [2.0] * 20})
    assert len(set(ids(update(tmp_path, places=twins).recommend("u0", k=40)))) == 32
    before = read_manifest(tmp_path).sha256["generator/llm.safetensors"]
    refitted = wherenext.fit(start=tmp_path, out=tmp_path, llm={"training": {"learning_rate": 0.01}})
    assert read_manifest(tmp_path).sha256["generator/llm.safetensors"] != before
    assert (refitted.catalogue.codes[:12] == first.catalogue.codes).all()


@pytest.fixture
def interrupted(tmp_path, monkeypatch):
    """The folder of a fit that was stopped at its ninth step."""
    take_step = supervised.Run.take_step

    def stop(run, *arguments):
        if run.step == 9:
            raise KeyboardInterrupt
        take_step(run, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(supervised, "SECONDS_BETWEEN_CHECKPOINTS", -1)
        patch.setattr(supervised.Run, "take_step", stop)
        with pytest.raises(KeyboardInterrupt):
            wherenext.fit(PLACES, VISITS, compact=SHORT, out=tmp_path / "stopped")
    return tmp_path / "stopped"


def test_an_interrupted_fit_resumes_and_ends_as_if_it_had_run_through(interrupted, tmp_path, caplog):
    with caplog.at_level("INFO", "wherenext"):
        wherenext.fit(PLACES, VISITS, compact=SHORT, out=interrupted)
    assert "Resuming from step" in caplog.text
    wherenext.fit(PLACES, VISITS, compact=SHORT, out=tmp_path / "straight")
    assert read_manifest(interrupted) == read_manifest(tmp_path / "straight")
    assert not (interrupted / ".checkpoints").exists()


@pytest.mark.parametrize(
    "change",
    [
        {"visits": VISITS[1:]},
        {"places": PLACES.set_column(2, "lon", pa.array([2.001] * 12))},
        {"compact": SHORT | {"memory": 5}},
    ],
)
def test_a_fit_of_other_data_or_settings_does_not_resume(interrupted, change, caplog):
    with caplog.at_level("INFO", "wherenext"):
        wherenext.fit(**{"places": PLACES, "visits": VISITS, "compact": SHORT} | change, out=interrupted)
    assert "Training on" in caplog.text
    assert "Resuming" not in caplog.text


def test_a_damaged_checkpoint_is_named_and_passed_over(interrupted, caplog):
    (checkpoint,) = interrupted.glob(".checkpoints/*")
    checkpoint.write_bytes(checkpoint.read_bytes()[:-5])
    wherenext.fit(PLACES, VISITS, compact=SHORT, out=interrupted)
    assert f"{checkpoint} is damaged" in caplog.text


def test_a_model_of_searches_learns_to_use_histories_when_it_is_refitted_on_them(tmp_path):
    searches = pa.table({"place_id": VISITS["place_id"], "query": ["tea"] * 60, "lat": [1.0] * 60, "lon": [2.0] * 60})
    wherenext.fit(PLACES, searches, out=tmp_path / "model", compact=BARELY)
    loyal = pa.concat_tables(
        [wander([f"p{row}"], users=1).set_column(0, "user_id", [[f"u{row}"] * 60]) for row in range(12)]
    )
    model = wherenext.fit(PLACES, loyal, start=tmp_path / "model", compact={"training": {"epochs": 1, "cooldown": 1}})
    assert [ids(model.recommend(user, near=(1, 2), k=1)) for user in ("u5", "u9")] == [["p5"], ["p9"]]
