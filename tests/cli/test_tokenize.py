import csv
import re
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from wherenext.cli.app import app
from wherenext.errors import InputError, ModelError
from wherenext.sid import Tokenizer

IDS = ["z", "007", "7", "NA", "9007199254740993", *(f"p{number}" for number in range(55))]


def write_places(name, ids, category=None):
    lines = [
        f"{id_},{40 + row % 5 / 50},-74,{category or ['Bar', 'Gym', 'Park'][row % 3]}\n" for row, id_ in enumerate(ids)
    ]
    Path(name).write_text("place_id,lat,lon,category\n" + "".join(lines))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_places("places.csv", IDS)
    return tmp_path


def invoke(options, places="places.csv"):
    result = CliRunner().invoke(app, ["tokenize", places, *options.split()], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def run(options="", places="places.csv"):
    invoke(f"--out ids.csv {options}", places)
    return {row["place_id"]: row["sid"] for row in csv.DictReader(Path("ids.csv").read_text().splitlines())}


def test_every_place_gets_its_own_id_in_the_order_of_the_input():
    ids = run()
    assert list(ids) == IDS
    assert len(set(ids.values())) == len(IDS)
    assert all(re.fullmatch(r"<a_\d+><b_\d+><c_\d+><d_\d+>", sid) for sid in ids.values())


def test_the_order_of_the_rows_changes_no_id():
    header, *lines = Path("places.csv").read_text().splitlines(keepends=True)
    Path("reversed.csv").write_text("".join([header, *reversed(lines)]))
    assert run(places="reversed.csv") == run()


def test_the_quality_is_printed():
    printed = invoke("--out ids.csv --tokenizer rq-kmeans --codes 4,4")
    assert re.search(r"distinct IDs +3\nlargest collision +20\ncodes in use +3/4 1/4", printed)


def test_options_and_the_config_file_and_visits_each_change_the_ids():
    Path("config.toml").write_text("[tokenizer]\nname = 'rq-cosine'\n")
    Path("visits.csv").write_text("user_id,place_id,time\n" + "".join(f"{u},007,2024-01-02T07:00\n" for u in "abcdef"))
    usual = run()
    for options in ["--seed 1", "--tokenizer pro-geo", "--codes 2,2,2", "--config config.toml", "visits.csv"]:
        assert run(options) != usual, options


def test_own_vectors_follow_the_rows_of_the_input():
    np.save("own.npy", np.eye(2)[np.arange(len(IDS)) // 30])
    firsts = [sid[:5] for sid in run("--vectors own.npy --tokenizer rq-kmeans").values()]
    assert firsts == [firsts[0]] * 30 + [firsts[-1]] * 30
    assert firsts[0] != firsts[-1]


def test_extending_moves_no_id_and_never_gives_one_twice():
    first = run("--save kept --tokenizer pro-geo")
    assert Tokenizer.load("kept").settings.name == "pro-geo"
    write_places("renamed.csv", ["new", *IDS], category="Bar")
    second = run("--extend kept --tokenizer pro-geo", "renamed.csv")
    write_places("newer.csv", ["newer"])
    third = run("--extend kept", "newer.csv")
    assert second == first | {"new": second["new"]}
    assert len({*second.values(), *third.values()}) == len(IDS) + 2
    assert second["new"].split("<d")[0] == third["newer"].split("<d")[0] == first["z"].split("<d")[0]


def test_extending_takes_own_vectors_for_the_new_places():
    vectors = np.random.default_rng(0).normal(size=(len(IDS), 6))
    np.save("own.npy", vectors)
    first = run("--save kept --vectors own.npy --tokenizer rq-cosine")
    write_places("new.csv", ["y", "x"])
    np.save("new.npy", vectors[:2])
    with pytest.raises(InputError, match="so give --vectors"):
        run("--extend kept", "new.csv")
    new = run("--extend kept --vectors new.npy", "new.csv")
    assert [new[id_].split("<d")[0] for id_ in "yx"] == [first[id_].split("<d")[0] for id_ in IDS[:2]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out places.csv", "would change places.csv"),
        ("--out kept/ids.parquet --extend kept", "would change kept"),
        ("--out ids.csv --save kept", "exists and was left alone"),
        ("--out ids.csv --save new --extend kept", "leave out --save"),
        ("--out ids.csv --extend kept --codes 4,4,4", 'other "tokenizer" settings'),
        ("--out ids.csv --extend .", "would change ."),
        ("--out ids.csv --extend nowhere", "not a whole folder"),
        ("--out ids.csv --codes 32x32", "such as 32,32,32"),
        ("--out ids.csv --codes 32,0,32", "greater than or equal to 1"),
        ("--out ids.csv --tokenizer kmeans", "rq-kmeans"),
    ],
)
def test_a_bad_command_is_explained_and_changes_no_file(folder, options, message):
    run("--save kept")

    def files():
        return {path: path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}

    before = files()
    with pytest.raises((InputError, ModelError), match=message):
        invoke(options)
    assert files() == before
