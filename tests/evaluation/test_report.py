import html
import json
import re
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
    assert not any(user in (tmp_path / "report.html").read_text("utf-8") for user in ("u000", "u001"))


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


def test_the_demo_ends_with_a_report_that_says_it_is_simulated(run, tmp_path, monkeypatch):
    monkeypatch.setattr("wherenext.data.simulate.simulate", partial(wherenext.simulate, places=60, visits=600))
    monkeypatch.setattr("wherenext.recommender.fitting.fit", partial(wherenext.fit, compact=BARELY))
    code, printed, _ = run("demo", "--out", tmp_path)
    assert code == 0
    assert (tmp_path / "report.html").as_uri() in printed
    assert all(text in (tmp_path / "report.html").read_text("utf-8") for text in ("is simulated", "Without it"))
    assert len(wherenext.load(tmp_path / "model").places) == 60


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
