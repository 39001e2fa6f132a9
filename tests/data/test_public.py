"""Downloads, from a local server that stands in for the publishers."""

import gzip
import io
import logging
import threading
import zipfile
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from data.samples import save

from wherenext.config.reading import Reading
from wherenext.data.checkins import read_checkins
from wherenext.data.protocols import PROTOCOLS, split
from wherenext.data.public import SETS, fetch
from wherenext.errors import ServiceError

TSMC_ROW = f"1\t{'a' * 24}\t{'b' * 24}\tBar\t40.7\t-74\t-240\tTue Apr 03 18:00:00 +0000 2012\n"
SNAP_ROWS = b"0\t2010-07-02T20:00:00Z\t37.7\t-122.4\t5\n0\t2010-07-01T20:00:00Z\t37.8\t-122.3\t6\n"


def zipped(members):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


@pytest.fixture(autouse=True)
def publish(tmp_path, monkeypatch):
    """Point every set at a local server, and return a function that puts a set's download there."""
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path / "site"))
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    files = {name: listed.url.rpartition("/")[2] for name, listed in SETS.items()}
    for name, file in files.items():
        monkeypatch.setitem(SETS, name, replace(SETS[name], url=f"http://127.0.0.1:{server.server_port}/{file}"))
    yield lambda name, content: save(tmp_path / "site" / files[name], content)
    server.shutdown()
    server.server_close()


def test_a_set_is_downloaded_once_and_shows_its_terms(publish, caplog):
    download = publish("nyc", zipped({"dataset_tsmc2014/dataset_TSMC2014_NYC.txt": TSMC_ROW}))
    with caplog.at_level(logging.INFO, "wherenext"):
        (path,) = fetch("nyc")
    assert SETS["nyc"].terms in caplog.text
    assert path.read_text() == TSMC_ROW
    download.unlink()
    assert len(read_checkins("NYC", None, Reading()).visits) == 1


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("nyc", None),
        ("nyc", b"<html>For sale</html>"),
        ("nyc", zipped({"other.txt": ""})),
        ("ca", gzip.compress(SNAP_ROWS)[:-9]),
        ("ca", b""),
    ],
    ids=["not found", "a web page", "another archive", "cut short", "empty"],
)
def test_a_failed_download_is_explained_and_never_cached(publish, tmp_path, name, content):
    if content is not None:
        publish(name, content)
    with pytest.raises(ServiceError, match=f"wherenext data {name} --from"):
        fetch(name)
    assert not (tmp_path / "cache").exists()


def test_an_own_copy_of_gowalla_is_joined_to_its_spots(tmp_path):
    fetch("ca", str(save(tmp_path / "copy.gz", gzip.compress(SNAP_ROWS))))
    checkins = read_checkins("ca", save(tmp_path / "spots.csv", "id,lng,lat\n5,-122.4,37.7\n"), Reading())
    assert (len(checkins.visits), checkins.is_california) == (1, True)
    assert "known places" in next((tmp_path / "cache").rglob("skipped.csv")).read_text()


def test_getnext_keeps_its_own_split_and_trajectories(publish):
    def part(day, *visits):
        rows = (
            f"1,{place},40.7,-74,2012-04-0{day} 1{at}:00Z,{day}_{trip}\n" for at, (place, trip) in enumerate(visits)
        )
        return "user_id,POI_id,latitude,longitude,UTC_time,trajectory_id\n" + "".join(rows)

    parts = part(1, "a1", "b1"), part(2, "a1", "b1"), part(3, "b1", "a1", "a2", "b2", "z2")
    publish("getnext-nyc", zipped(dict(zip(SETS["getnext-nyc"].files, parts, strict=True))))
    checkins = read_checkins("getnext-nyc", None, Reading())
    marks = {name: split(checkins, PROTOCOLS[name]).later["case"].to_pylist() for name in ("sthgcn", "llm4poi")}
    assert marks == {"sthgcn": ["", "valid", "", "test", "", "", ""], "llm4poi": ["", "valid", "", "test", "", "test"]}
