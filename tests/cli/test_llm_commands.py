import json

import numpy as np
import pyarrow.csv
import pytest
import torch
from tiny_llm import only, tiny_model
from typer.testing import CliRunner

import wherenext
from wherenext.cli.app import app
from wherenext.config.presets import PRESETS
from wherenext.config.settings import Settings
from wherenext.data.read import read_visits
from wherenext.data.simulate import simulate
from wherenext.errors import InputError
from wherenext.evaluation import llm_studies
from wherenext.evaluation.cases import Cases
from wherenext.evaluation.token_map import WORDS, TokenMap

CITY = simulate(places=30, visits=360, seed=0)
BRIEFLY = {"epochs": 0.02, "cooldown": 0, "held_out": 0}


def fit(training=BRIEFLY, tasks=None, grpo=None, **settings):
    llm = {"history": 5, "rank": 4, "precision": "float32", "training": training, "tasks": tasks or only(next_id=1)}
    grpo = {"prompts": 2} | (grpo or {})
    return wherenext.fit(CITY.places, CITY.visits[:330], generator=tiny_model(), llm=llm, grpo=grpo, **settings)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("llm")
    fit().save(folder / "model")
    pyarrow.csv.write_csv(CITY.visits[330:], folder / "later.csv")
    return folder


@pytest.fixture(scope="module")
def trained():
    training = {"epochs": 6, "cooldown": 3, "learning_rate": 0.02, "batch_size": 8, "held_out": 0}
    return fit(training, only(next_id=1))


@pytest.fixture(scope="module")
def cases(trained):
    return Cases.of(trained.visits, read_visits(CITY.visits[330:], trained.places))


@pytest.fixture
def run(folder, monkeypatch):
    monkeypatch.chdir(folder)
    return lambda line: CliRunner().invoke(app, line.split(), catch_exceptions=False).stdout


def test_export_writes_a_hugging_face_folder_and_the_tasks(run, folder):
    run("export model --out merged --tasks tasks.jsonl")
    assert {"config.json", "model.safetensors", "tokenizer.json", "ids.csv"} <= {
        p.name for p in folder.glob("merged/*")
    }
    with (folder / "tasks.jsonl").open() as file:
        assert sum(json.loads(line)["completion"].count("<a_") for line in file) == 330


def test_each_rung_of_the_ladder_adds_one_part(run, monkeypatch):
    rungs = []

    def note(generator, *_):
        rungs.append((any(generator.corpus.profiles), [task for task, share in generator.settings.tasks if share]))
        return []

    monkeypatch.setattr(llm_studies, "train", note)
    lines = run("analyse ladder model --later later.csv --most 2 --grpo-steps 1").splitlines()
    assert lines[0].endswith("2 cases")
    assert [line[:9] for line in lines[2:]] == [
        "untuned  ",
        "+ next ID",
        "+ profile",
        "+ explici",
        "+ implici",
        "+ GRPO   ",
    ]
    assert rungs == [
        (False, ["next_id"]),
        (True, ["next_id"]),
        (True, ["next_id", "id_to_text", "text_to_id"]),
        (True, ["next_id", "id_to_text", "text_to_id", "ids_to_text", "texts_to_id"]),
    ]


def test_the_other_studies_print_their_tables(run, folder):
    assert run("analyse validity model --later later.csv --most 2 --grpo-steps 1").count("reward 0.") == 5
    negatives = run("analyse negatives model ./model/../model --later later.csv --most 3")
    assert negatives.count("model/../model") == 2
    assert "ID tokens of model: " in run("analyse tokens model --out tokens.html")
    assert "ID tokens of model" in (folder / "tokens.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("export model", "Say what to write"),
        ("export model --out model/merged", "would change model"),
        ("analyse ladder model", "Add --later"),
        ("analyse validity model model --later later.csv", "starts from one model"),
        ("analyse negatives model --later later.csv --grpo-steps 3", "does not use --grpo-steps"),
        ("analyse tokens model --later later.csv", "does not use --later"),
    ],
)
def test_options_that_do_not_fit_are_refused(run, line, message):
    with pytest.raises(InputError, match=message):
        run(line)


def test_the_studies_tell_a_trained_model_from_an_untrained_one(trained, cases, folder):
    models = {"untrained": wherenext.load(folder / "model"), "trained": trained}
    before, after = (llm_studies.measure(model, cases) for model in models.values())
    assert before["invalid, greedy"].value == 1
    assert after["invalid, greedy"].value < after["invalid, sampled"].value < 0.9
    assert after["Acc@1"].value > before["Acc@1"].value
    rows = llm_studies.negatives(models, cases).rows
    assert rows["trained"]["random"].value > max(0.7, rows["untrained"]["random"].value)


def test_the_sweep_starts_each_reward_from_the_same_weights_and_restores_them(trained, cases):
    weights = {name: weight.clone() for name, weight in trained.generator.network.learned().items()}
    grpo = trained.settings.but(grpo={"steps": 2, "learning_rate": 0.03}).grpo
    rows = llm_studies.validity_sweep(trained, llm_studies.fewer(cases, 6), grpo, rewards=(0.2, 0.20001, 0)).rows
    assert rows["reward 0.2"] == rows["reward 0.20001"] != rows["reward 0"]
    torch.testing.assert_close(trained.generator.network.learned(), weights, atol=0, rtol=0)


def test_the_similar_negative_is_the_nearest_other_place_by_cosine(trained):
    vectors = trained.catalogue.vectors.astype(float)
    for place, (similar, random) in enumerate(llm_studies.rivals_of(trained, np.arange(30))):
        others = [other for other in range(30) if other != place]
        assert similar == max(others, key=lambda o: vectors[o] @ vectors[place] / np.linalg.norm(vectors[o]))
        assert random in others


def test_the_token_map_shows_id_tokens_that_have_left_the_words(folder):
    near, far = wherenext.load(folder / "model"), wherenext.load(folder / "model")
    far.generator.network.added_inputs.level_shifts.data += 1
    token_map = TokenMap.of({"near": near, "far": far})
    assert token_map.gaps["ID tokens of near"] < 1 < 5 < token_map.gaps["ID tokens of far"]
    centres = {name: points[:, 0].mean() for name, points in token_map.points.items()}
    assert abs(centres["ID tokens of far"] - centres[WORDS]) > 10 * abs(centres["ID tokens of near"] - centres[WORDS])


@pytest.mark.parametrize("preset", PRESETS)
def test_each_preset_fits_and_answers_on_a_small_scale(preset):
    assert Settings.of(preset=preset).generator.startswith("Qwen/")
    small = {"encoder": "ngram", "tokenizer": {"codes": (4, 4, 4)}}
    if preset == "blcsrec":
        small["tokenizer"]["vae"] = {"steps": 5, "width": 16}
    city = simulate(places=30, visits=60, seed=0, searches=0.5)
    llm = {"history": 2, "precision": "float32", "training": BRIEFLY | {"epochs": 0.01, "accumulation": 1}}
    model = wherenext.fit(city.places, city.visits, preset=preset, generator=tiny_model(), llm=llm, **small)
    assert len(model.recommend(city.users[0], query="coffee", k=5).places) == 5
