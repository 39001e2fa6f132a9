import csv

import numpy as np
import pytest
from typer.testing import CliRunner

from wherenext.cli.app import app
from wherenext.errors import InputError

PLACES = "place_id,lat,lon,name,category\nz,40.7,-74,=1+1,Ramen\n007,40.7,-74,Pump,Gym\nb,40.7,-74,=1+1,Ramen\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "places.csv").write_text(PLACES)
    (tmp_path / "visits.csv").write_text(
        "user_id,place_id,time\n" + "".join(f"{u},007,2024-01-02T07:00\n" for u in "abc")
    )
    return tmp_path


def run(options):
    return CliRunner().invoke(app, ["describe", "places.csv", "visits.csv", *options.split()], catch_exceptions=False)


def test_texts_and_vectors_come_in_the_order_of_the_input(folder):
    assert run("--out texts.csv --vectors-out vectors.npy").exit_code == 0
    rows = list(csv.DictReader((folder / "texts.csv").read_text().splitlines(keepends=True)))
    assert [row["place_id"] for row in rows] == ["z", "007", "b"]
    assert rows[0]["text"] == "'=1+1\nRamen"
    assert rows[1]["profile"].startswith("Busiest on weekday mornings")
    vectors = np.load(folder / "vectors.npy")
    assert vectors[0].tolist() == vectors[2].tolist() != vectors[1].tolist()


def test_a_dry_run_counts_calls_and_loads_no_model(folder):
    (folder / "no-model").mkdir()
    assert "at most 4 calls, 3 for users, 1 for places" in run("--writer no-model --dry-run --out texts.csv").stdout
    assert not (folder / "texts.csv").exists()


@pytest.mark.parametrize("options", ["", "--out places.csv", "--out a --vectors-out a", "--out a --encoder ngram"])
def test_outputs_that_make_no_sense_are_refused_and_harm_nothing(folder, options):
    with pytest.raises(InputError):
        run(options)
    assert (folder / "places.csv").read_text() == PLACES


@pytest.mark.parametrize("setting", ["[encoder]\nvectors", "[describe]\nosm"])
@pytest.mark.parametrize("words", ["describe --vectors-out", "tokenize --out", "compare --report"])
def test_no_command_overwrites_a_file_that_the_settings_name(folder, setting, words):
    (folder / "own.toml").write_text(f'{setting} = "own.npy"')
    np.save(folder / "own.npy", np.eye(3, 300))
    options = [*words.split(), "own.npy", "places.csv", "--config", "own.toml"]
    with pytest.raises(InputError, match=r"would change own\.npy"):
        CliRunner().invoke(app, options, catch_exceptions=False)
    assert np.load(folder / "own.npy").shape == (3, 300)
