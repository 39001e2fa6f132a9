import html
import json
import re
import shutil
from collections import Counter
from dataclasses import replace
from functools import partial

import pytest
from browser import MARKUP, large_and_unruly, opened, painted
from playwright.sync_api import expect
from towns import BARELY, always_open, places_at, wander

import wherenext
from wherenext.data.read import read_visits
from wherenext.data.write import write_csv
from wherenext.evaluation.cases import Cases
from wherenext.evaluation.evaluate import evaluate_cases
from wherenext.evaluation.report import maps, of_model
from wherenext.recommender.folder import read_manifest
from wherenext.sid import Tokenizer


def test_the_report_shows_the_printed_figures_and_draws_every_map(run, city, model_folder, tmp_path):
    write_csv(city.visits[-600:-450], tmp_path / "later.csv")
    plain = {"tokenizer": "rq-cosine", "compact": BARELY, "out": tmp_path / "plain"}
    wherenext.fit(always_open(city.places), city.visits[:-600], **plain)
    options = "--json", "--report", tmp_path / "report.html", "--beside", tmp_path / "plain"
    code, printed, _ = run("evaluate", model_folder, tmp_path / "later.csv", *options)
    assert code == 0
    rows = json.loads(printed)["tables"][0]["rows"]
    with opened((tmp_path / "report.html").as_uri()) as page:
        shown = [text for method, row in rows.items() for text in (method, f"{row['Acc@1']['value']:.3f}")]
        expect(page.locator(".bars").first.locator("span")).to_have_text(shown)
        titles = ["Accuracy", "Semantic IDs", "Fig. 8", "Sweeps", "Fig. 9", "Training"]
        expect(page.locator("h2")).to_contain_text(titles)
        # The whole catalogue, four sets of clusters, and a next place and a search for both models.
        assert [painted(canvas) > 500 for canvas in page.locator("canvas").all()] == [True] * 9


def test_with_100_000_places_every_name_stays_text(model, city, tmp_path, monkeypatch):
    monkeypatch.setattr(of_model, "MOST_SWEPT", 500)
    large = large_and_unruly(model)
    later = read_visits(city.visits[-20:].drop_columns("query"), large.places)
    cases = Cases.of(large.visits, replace(later, users=[f"{MARKUP}{user}" for user in later.users]))
    of_model.write_report(tmp_path / "report.html", MARKUP, evaluate_cases(large, cases), {MARKUP: large}, cases)
    with opened((tmp_path / "report.html").as_uri()) as page:
        expect(page.locator("th[scope=row]").last).to_have_text(MARKUP)
        everything = page.locator("canvas").first
        assert painted(everything) > 20_000
        everything.hover()
        expect(page.locator(".tip").first).to_have_text(MARKUP)


def test_a_map_of_too_many_places_draws_some_and_says_so(model, monkeypatch):
    monkeypatch.setattr(maps, "MOST_DRAWN", 7)
    figure = html.unescape(str(maps.overview(model.places, model.catalogue.codes, "IDs")))
    assert f"A random 7 of {len(model.places)} places" in figure
    assert len(json.loads(re.search(r'"lat":(\[.*?\])', figure)[1])) == 7


def test_the_demo_writes_a_simulated_report_and_leaves_the_users_files_alone(run, model_folder, tmp_path, monkeypatch):
    monkeypatch.setattr("wherenext.data.simulate.simulate", partial(wherenext.simulate, places=60, visits=600))
    monkeypatch.setattr("wherenext.recommender.fitting.fit", partial(wherenext.fit, compact=BARELY))
    own = shutil.copytree(model_folder, tmp_path / "model")
    (tmp_path / "report.html").write_text("the user's own")
    code, printed, _ = run("demo", "--out", tmp_path)
    report = tmp_path / "simulated-report.html"
    assert code == 0
    assert report.as_uri() in printed
    assert all(text in report.read_text("utf-8") for text in ("is simulated", "With geography"))
    assert len(wherenext.load(tmp_path / "simulated-model").places) == 60
    assert read_manifest(own) == read_manifest(model_folder)
    assert (tmp_path / "report.html").read_text() == "the user's own"


def test_what_the_report_calls_pro_geo_is_pro_geo(model, monkeypatch):
    fitted, fit_encode = [], Tokenizer.fit_encode

    def noting(vectors, lat, lon, settings, seed):
        fitted.append(settings.name)
        return fit_encode(vectors, lat, lon, settings, seed)

    monkeypatch.setattr(Tokenizer, "fit_encode", noting)
    of_model._Retokenizing(model).sections()
    assert Counter(fitted) == {"pro-geo": 14, "rq-cosine": 1}


def test_a_report_names_no_user(run, tmp_path):
    visits = wander([f"p{row}" for row in range(8)], count=90)
    visits = visits.set_column(0, "user_id", [[f"Quillon-{user}" for user in visits["user_id"].to_pylist()]])
    places = places_at([1 + row / 100 for row in range(8)], [2.0] * 8)
    wherenext.fit(places, visits[:60], compact=BARELY, out=tmp_path / "model")
    write_csv(visits[60:], tmp_path / "later.csv")
    assert run("evaluate", tmp_path / "model", tmp_path / "later.csv", "--report", tmp_path / "report.html")[0] == 0
    page = (tmp_path / "report.html").read_text("utf-8")
    assert "A next place" in page
    assert "Quillon" not in page


def test_a_model_of_one_place_has_a_report(run, tmp_path):
    visits = wander(["p0"], count=4)
    wherenext.fit(places_at([1.0], [180.0]), visits[:3], compact=BARELY, out=tmp_path / "model")
    write_csv(visits[3:], tmp_path / "later.csv")
    assert run("evaluate", tmp_path / "model", tmp_path / "later.csv", "--report", tmp_path / "report.html")[0] == 0
    assert "All 1 places" in (tmp_path / "report.html").read_text("utf-8")


@pytest.mark.parametrize("target", ["later.csv", "model/manifest.json"])
def test_a_report_never_overwrites_an_input(run, tmp_path, target):
    code, _, messages = run("evaluate", tmp_path / "model", tmp_path / "later.csv", "--report", tmp_path / target)
    assert code == 2
    assert "would change" in messages
