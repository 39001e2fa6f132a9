"""The README's examples, run as they are written, and the links of every page."""

import re
import shlex
from pathlib import Path

import pytest

import wherenext
from wherenext.data.write import write_csv
from wherenext.generators.compact import lessons

ROOT = Path(__file__).parent.parent
README = (ROOT / "README.md").read_text("utf-8")


@pytest.fixture
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(lessons, "FEWEST_BATCHES", 8)
    city = wherenext.simulate(places=100, visits=600)
    for name, table in (("places", city.places), ("visits", city.visits[:500]), ("later", city.visits[500:])):
        write_csv(table, f"{name}.csv")


@pytest.mark.usefixtures("tables")
def test_the_commands_run(run):
    commands = re.findall(r"^wherenext (.+)$", README, re.MULTILINE)
    assert [run(*shlex.split(command))[0] for command in commands] == [0] * 5
    assert all(Path(name).exists() for name in ("model", "report.html", "ids.csv"))


@pytest.mark.usefixtures("tables")
def test_the_python_runs():
    (code,) = re.findall(r"```python\n(.*?)```", README, re.DOTALL)
    exec(code, names := {})
    assert len(names["reply"].places) == 5
    assert len(wherenext.load("model").places) == 100


@pytest.mark.parametrize("page", [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")], ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.+)$", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
