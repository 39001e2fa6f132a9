import csv

import pytest
from typer.testing import CliRunner

from wherenext.cli.app import app
from wherenext.cli.reading import reading_from
from wherenext.config.reading import Reading
from wherenext.data.simulate import simulate
from wherenext.data.write import write_csv
from wherenext.errors import InputError


def test_one_command_goes_from_a_check_in_file_to_a_figure(tmp_path):
    city = simulate(places=40, visits=1_500)
    places = city.places.select(["place_id", "lat", "lon", "category"])
    write_csv(city.visits.select(["user_id", "place_id", "time"]).join(places, "place_id"), tmp_path / "raw.csv")
    (tmp_path / "quick.toml").write_text("[compact.training]\nepochs = 0.2\ncooldown = 0\n")
    arguments = ["protocol", "STHGCN", tmp_path / "raw.csv", "--out", tmp_path, "--config", tmp_path / "quick.toml"]
    output = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False).stdout
    cases = sum(row["case"] == "test" for row in csv.DictReader((tmp_path / "later.csv").read_text().splitlines()))
    assert "The sthgcn protocol" in output
    assert f"Next place: {cases} cases" in output


def test_the_sets_are_listed_with_their_terms():
    assert "with citation" in CliRunner().invoke(app, ["data"]).stdout


def test_reading_options_are_laid_over_those_of_a_config_file():
    base = Reading(columns={"name": "titel"}, dates="day-first")
    reading = reading_from(["place_id=nr", "place_id=laden"], "cp1252", None, None, base)
    assert reading == Reading(
        columns={"name": "titel", "place_id": ("nr", "laden")}, dates="day-first", encoding="cp1252"
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((["shop"], None, None), "FIELD=NAME"),
        ((["nme=x"], None, None), "nme"),
        ((None, "hex", None), "not a text encoding"),
        ((None, None, "us"), "day-first"),
    ],
)
def test_a_wrong_reading_option_is_explained(options, message):
    with pytest.raises(InputError, match=message):
        reading_from(*options, None)
