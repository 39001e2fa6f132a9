import json
import subprocess
import sys

import pytest

from wherenext.data.write import write_csv

NOON = "2025-05-28T12:00"


def test_two_files_become_a_model_that_is_evaluated(run, city, tmp_path):
    places, visits, later, config = (tmp_path / name for name in ("places.csv", "visits.csv.gz", "later.csv", "a.toml"))
    write_csv(city.places, places)
    write_csv(city.visits[:1000], visits)
    write_csv(city.visits[1000:1100], later)
    config.write_text("[compact]\nwidth = 8\n[compact.training]\nepochs = 0.1\ncooldown = 0.1\n")
    assert run("fit", places, visits, "--out", tmp_path / "model", "--config", config, "--seed", 2)[0] == 0

    code, printed, _ = run("evaluate", tmp_path / "model", later, "--json", "-k", 3)
    table = json.loads(printed)["tables"][0]
    assert code == 0
    assert list(table["rows"]) == ["wherenext", "popular", "popular and near", "most visited", "habit", "Markov"]
    assert 0 < table["rows"]["habit"]["Acc@3"]["value"] < 1


def test_the_command_and_python_give_the_same_reply(run, model, model_folder, city):
    words = "--user", city.users[0], "--near", "38.5,-97", "--radius-km", 2, "--time", NOON, "--new-only", "-k", 4
    expected = model.recommend(city.users[0], near=(38.5, -97), radius_km=2, time=NOON, new_only=True, k=4)
    assert json.loads(run("recommend", model_folder, *words, "--json")[1]) == expected.model_dump()
    table = run("recommend", model_folder, *words)[1].splitlines()
    assert [line.split()[0] for line in table[2:]] == [place.place_id for place in expected.places]


def test_a_bad_line_gets_an_error_and_the_others_are_answered(run, model_folder, tmp_path):
    (tmp_path / "in.jsonl").write_text('{"k": 1}\n{"k": 2, "radius": 1}\nnot json\n{"k": 3}\n')
    assert run("recommend", model_folder, "--requests", tmp_path / "in.jsonl", "--out", tmp_path / "out.jsonl")[0] == 0
    first, second, third, fourth = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert (len(first["places"]), len(fourth["places"])) == (1, 3)
    assert second == {"error": 'line 2: "radius": unknown key (did you mean "radius_km"?)'}
    assert list(third) == ["error"]


@pytest.mark.parametrize(
    ("words", "message"),
    [(["--near", "40.7"], "LAT,LON"), (["--time", "soon"], '"time"'), (["--requests", "x", "-k", 3], "own request")],
)
def test_bad_input_ends_with_code_2_and_one_message(run, model_folder, words, message):
    code, printed, said = run("recommend", model_folder, *words)
    assert (code, printed) == (2, "")
    assert message in said


def test_a_path_that_cannot_be_written_is_refused_before_any_work(run, tmp_path):
    (tmp_path / "file").touch()
    code, _, said = run("fit", "absent.csv", "--out", tmp_path / "file" / "model")
    assert (code, "Cannot write" in said) == (2, True)


def test_help_imports_nothing_heavy():
    script = "import sys, wherenext.cli.app; print({'torch', 'numba', 'duckdb', 'transformers'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_a_missing_extra_prints_its_install_command(run, city, tmp_path, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("wherenext.generators.llm")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "transformers", None)
    write_csv(city.places, tmp_path / "places.csv")
    write_csv(city.visits[:100], tmp_path / "visits.csv")
    tables = tmp_path / "places.csv", tmp_path / "visits.csv"
    code, _, said = run("fit", *tables, "--out", tmp_path / "model", "--generator", "some/model")
    assert code == 2
    assert 'pip install ".[llm]"' in said
