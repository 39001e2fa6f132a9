import os
import sys
from pathlib import Path

import pytest
from towns import QUICK, always_open

import wherenext
from wherenext.cli.app import main
from wherenext.progress import log


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep the tests out of the user's own cache, apart from the models already downloaded."""
    with pytest.MonkeyPatch.context() as patch:
        usual = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
        patch.setenv("HF_HOME", os.environ.get("HF_HOME", str(usual / "huggingface")))
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def city():
    return wherenext.simulate(places=200, visits=6000, searches=0.1)


@pytest.fixture(scope="session")
def model(city):
    """Fitted on all but the city's last 600 visits, with no opening hours or delivery ranges."""
    return wherenext.fit(always_open(city.places), city.visits[:-600], compact=QUICK)


@pytest.fixture(scope="session")
def model_folder(model, tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved") / "model"
    model.save(folder)
    return folder


@pytest.fixture
def run(monkeypatch, capsys):
    """Run the command in this process. Return its exit code, its output and its messages."""

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["wherenext", *map(str, words)])
        level = log.level
        with monkeypatch.context() as patch:
            patch.setattr(log, "handlers", [])
            patch.setattr(log, "propagate", log.propagate)
            with pytest.raises(SystemExit) as stop:
                main()
        log.setLevel(level)
        return stop.value.code or 0, *capsys.readouterr()

    return run
