"""Made-up rows in the shape of each publisher's files."""

import gzip
import json

import pyarrow as pa
import pytest
import shapely
from data.samples import local_times, read

from wherenext.errors import InputError

VENUE, KIND = "a" * 24, "b" * 24


def test_tsmc2014_has_no_header_is_latin_1_and_has_venues_that_move(tmp_path):
    rows = [
        f"1\t{VENUE}\t{KIND}\tCafé\t{lat}\t139.7\t540\tTue Apr 03 18:00:0{at} +0000 2012\n"
        for at, lat in enumerate([35.6, 35.6, 35.9])
    ]
    tables = read(tmp_path, "".join(rows).encode("latin-1"), None)
    assert (tables.places.text("category"), tables.places.lat.tolist()) == (["Café"], [35.6])
    assert local_times(tables) == [f"2012-04-04T03:00:0{at}" for at in range(3)]


def test_gowalla_takes_its_categories_from_the_spots_file(tmp_path):
    spots = """id,created_at,lng,lat,spot_categories
5,2009-01-01T00:00:00Z,-122.4,37.7,"[{'url': '/categories/1', 'name': 'Coffee Shop'}]"
6,2009-01-01T00:00:00Z,-122.3,37.8,"[{'url': '/categories/2', 'name': ""Men's Wear""}]"
"""
    checkins = gzip.compress(b"0\t2010-07-02T20:00:00Z\t37.7\t-122.4\t5\n0\t2010-01-01T20:00:00Z\t37.8\t-122.3\t6\n")
    tables = read(tmp_path, spots, checkins)
    assert tables.places.text("category") == ["Coffee Shop", "Men's Wear"]
    assert local_times(tables) == ["2010-01-01T12:00:00", "2010-07-02T13:00:00"]
    assert local_times(read(tmp_path, checkins, None)) == local_times(tables)


def test_getnext_marks_its_local_time_as_utc_and_is_not_believed(tmp_path):
    rows = "user_id,POI_id,POI_catid,POI_catname,latitude,longitude,UTC_time,local_time\n"
    rows += f"1,{VENUE},{KIND},Bar,40.7,-74,2012-12-21 13:00:00+00:00,2012-12-21 08:00:00+00:00\n"
    tables = read(tmp_path, rows, None)
    assert (tables.places.text("category"), local_times(tables)) == (["Bar"], ["2012-12-21T08:00:00"])


@pytest.mark.parametrize("form", [pa.Table.from_pylist, lambda rows: "\n".join(map(json.dumps, rows))])
def test_yelp(tmp_path, form):
    shop = {"latitude": 34.4, "longitude": -119.7, "stars": 4.5, "categories": "Bars, Tacos"}
    hours = {"Friday": "17:30-2:0", "Monday": "0:0-0:0", "Sunday": None}
    rows = [
        {"business_id": "-a", "is_open": 1, "hours": hours, **shop},
        {"business_id": "b", "is_open": 0, "hours": None, **shop},
    ]
    places = read(tmp_path, form(rows), None).places
    assert places.text("opening_hours") == ["Mo 00:00-24:00, Fr 17:30-02:00", ""]
    assert (places.closed.tolist(), places.numbers("rating")[0]) == ([False, True], 4.5)


@pytest.mark.parametrize(
    "release", [{"categories": {"primary": "cafe"}}, {"taxonomy": {"primary": "cafe"}, "basic_category": "food"}]
)
def test_overture(tmp_path, release):
    place = {
        "geometry": shapely.Point(24.9, 60.2).wkb,
        "names": {"primary": "Kahvila", "common": None},
        "brand": {"names": {"primary": "Ketju"}},
        "addresses": [{"freeform": "Katu 1", "locality": "Helsinki"}],
        **release,
    }
    rows = [
        {"id": "a", "operating_status": "open", **place},
        {"id": "b", "operating_status": "permanently_closed", **place, "brand": None},
    ]
    places = read(tmp_path, pa.Table.from_pylist(rows), None).places
    fields = "name", "category", "brand", "address", "city"
    assert [places.text(field)[0] for field in fields] == ["Kahvila", "cafe", "Ketju", "Katu 1", "Helsinki"]
    assert (places.closed.tolist(), places.lat[0], places.text("brand")[1]) == ([False, True], 60.2, "")


def test_foursquare_open_places(tmp_path):
    place = {
        "latitude": 48.8,
        "longitude": 2.3,
        "locality": "Paris",
        "fsq_category_labels": ["Dining > Bar", "Arts > Club"],
    }
    rows = [
        {"fsq_place_id": "a", "date_closed": None, **place},
        {"fsq_place_id": "b", "date_closed": "2020-03-01", **place},
        {"fsq_place_id": "c", **place, "latitude": None, "longitude": None},
    ]
    places = read(tmp_path, pa.Table.from_pylist(rows), None, skip_bad_rows=tmp_path / "skipped.csv").places
    assert (places.ids, places.closed.tolist()) == (["a", "b"], [False, True])
    assert (places.text("category")[0], places.text("city")[0]) == ("Dining > Bar; Arts > Club", "Paris")


def test_an_unknown_word_is_not_taken_for_open(tmp_path):
    with pytest.raises(InputError, match='"closed" must say true or false'):
        read(tmp_path, "id,lat,lon,closed\na,40.7,-74,Mondays\n", None)
