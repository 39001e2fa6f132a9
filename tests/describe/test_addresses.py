import json
import time

import pyarrow as pa
import pytest

from wherenext.config.describing import Describing
from wherenext.data.read import read_tables
from wherenext.describe import nominatim
from wherenext.describe.stages import describe
from wherenext.errors import InputError, ServiceError

# A house, a building, a kilometre of street with only its ends marked, and a town. 0.001° is 111 m.
EXTRACT = """<osm version="0.6">
<node id="1" lat="0.0002" lon="10"><tag k="addr:housenumber" v="7"/><tag k="addr:street" v="Kuja"/></node>
<node id="2" lat="0" lon="10"/><node id="3" lat="0" lon="10.01"/>
<node id="4" lat="0.02" lon="10"><tag k="place" v="town"/><tag k="name" v="Kylä"/><tag k="name:sv" v="Byn"/></node>
<node id="5" lat="0.01" lon="10"/><node id="6" lat="0.01" lon="10.002"/>
<way id="1"><nd ref="2"/><nd ref="3"/><nd ref="99"/>
<tag k="highway" v="residential"/><tag k="name" v="Kuja"/><tag k="name:sv" v="Gränden"/></way>
<way id="2"><nd ref="5"/><nd ref="6"/>
<tag k="addr:housenumber" v="2 B"/><tag k="addr:street" v="Tori"/><tag k="addr:city" v="Satama"/></way>
</osm>"""
POINTS = [(0.0003, 10.0), (0.0005, 10.005), (0.0101, 10.001), (0.5, 10.0), (0.0003, 10.0)]
TEN = [(float(row), 10.0) for row in range(1, 11)]


def addresses(points, own=None, **settings):
    lat, lon = zip(*points, strict=True)
    columns = {"place_id": [f"p{row:02}" for row in range(len(lat))], "lat": lat, "lon": lon}
    tables = read_tables(pa.table(columns | {"address": pa.array([None] * (len(lat) - 1) + [own], pa.string())}))
    description = describe(tables.places, tables.visits, Describing(**{"nominatim_rate": 1e4} | settings))
    assert description.texts == description.places.text("address")
    return description.texts


@pytest.fixture
def extract(tmp_path):
    (tmp_path / "town.osm").write_text(EXTRACT, "utf-8")
    return tmp_path / "town.osm"


def test_the_table_comes_first_then_a_house_then_a_street(extract):
    assert addresses(POINTS, "Mine", osm=extract) == ["7 Kuja, Kylä", "Kuja, Kylä", "2 B Tori, Satama", "", "Mine"]


def test_places_outside_the_extract_get_no_address(extract):
    assert addresses(TEN[:2], osm=extract) == ["", ""]


def test_the_server_is_asked_only_for_what_is_still_missing(extract, mock):
    assert addresses(POINTS, "Mine", osm=extract, nominatim=mock.url)[3] == "0.5 Road-local, Ely, Nevada"
    assert [float(request.asked["lat"]) for request in mock.requests] == [0.5]


def test_the_extracts_own_names_are_used_and_the_rest_is_counted(extract, caplog):
    found = addresses(POINTS, "Mine", osm=extract, language="sv-FI")
    assert found == ["7 Gränden, Byn", "Gränden, Byn", "2 B Tori, Satama", "", "Mine"]
    assert "2 addresses may not be" in caplog.text


def test_the_chat_model_translates_only_where_the_source_has_no_translation(extract, mock):
    found = addresses(POINTS, "Mine", osm=extract, language="sv", writer="m", endpoint=f"{mock.url}/v1")
    translated = [mock.text_for(json.dumps({"address": text})) for text in ("2 B Tori, Satama", "Mine")]
    assert found == ["7 Gränden, Byn", "Gränden, Byn", translated[0], "", translated[1]]
    assert ['"sv"' in request.task for request in mock.requests] == [True, True]


@pytest.mark.parametrize("name", ["missing.osm.pbf", "broken.osm.pbf", "broken.txt"])
def test_an_unreadable_extract_is_named(tmp_path, name):
    if "broken" in name:
        (tmp_path / name).write_text("no map")
    with pytest.raises(InputError, match=name):
        addresses(POINTS, osm=tmp_path / name)


def test_an_outage_is_not_cached_and_a_rerun_asks_only_for_the_rest(mock):
    mock.fault = lambda request: (503, "down") if float(request.asked["lat"]) == 6 else None
    with pytest.raises(ServiceError, match="503"):
        addresses(TEN, nominatim=mock.url)
    mock.fault, mock.requests = lambda request: None, []
    assert addresses(TEN, nominatim=mock.url) == [f"{lat} Road-local, Ely, Nevada" for lat, _ in TEN]
    assert [float(request.asked["lat"]) for request in mock.requests] == [6, 7, 8, 9, 10]


@pytest.mark.parametrize(
    ("status", "reply", "message"),
    [
        (403, "blocked", "403"),
        (429, "slow down", "429"),
        (200, {"error": {"code": 400, "message": "Bad zoom"}}, "Bad zoom"),
        (200, "<html>A login page</html>", "login page"),
        (200, {"status": "ok"}, "failed"),
    ],
)
def test_a_refusal_stops_the_run_at_once(mock, status, reply, message):
    mock.fault = lambda request: (status, reply)
    with pytest.raises(ServiceError, match=message):
        addresses(TEN, nominatim=mock.url)
    assert len(mock.requests) == 1


def test_no_result_is_cached_for_each_spot_and_language(mock):
    mock.fault = lambda request: (200, {"error": "Unable to geocode"})
    for language in ("en", "en", "de"):
        assert addresses([TEN[0], TEN[0]], nominatim=mock.url, language=language) == ["", ""]
    assert [request.asked["accept-language"] for request in mock.requests] == ["en", "de"]


def test_the_public_server_is_used_only_within_its_policy(mock, monkeypatch, caplog):
    monkeypatch.setattr(nominatim, "PUBLIC_DOMAINS", ("127.0.0.1",))
    monkeypatch.setattr(nominatim, "MOST_PUBLIC_REQUESTS", 5)
    with pytest.raises(InputError, match=r"(?s)policies/nominatim.*contact"):
        addresses(TEN[:2], nominatim=mock.url)
    with pytest.raises(InputError, match="no small job"):
        addresses(TEN, nominatim=mock.url, contact="me@example.org")
    assert not mock.requests

    start = time.monotonic()
    addresses(TEN[:2], nominatim=mock.url, contact="me@example.org")
    assert time.monotonic() - start >= 1
    assert "policies/nominatim" in caplog.text
    agent = mock.requests[0].headers["User-Agent"]
    assert agent.startswith("wherenext/")
    assert "me@example.org" in agent
