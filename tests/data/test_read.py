import csv
import json
import logging
import random

import numpy as np
import pyarrow as pa
import pytest
from data.samples import PLACES, VISITS, contents, local_times, read, records_of, save, table_of

from wherenext.data.read import read_cases, read_places, read_tables, read_update, read_visits
from wherenext.data.visits import NO_TIME, NONE
from wherenext.errors import InputError

CHECKINS = """\
userId,venueId,venueCategory,Latitude,Longitude,timestamp
a,x,Bar,40.7001,-74.0,1700000000
b,x,Pub,40.7,-74.0,1700000100
a,x,Pub,40.7,-74.0,1700000200
b,y,,40.8,-73.9,1700000300
a,y,Park,40.8,-73.9,1700000400
"""


def test_ids_come_back_unchanged(tmp_path):
    tables = read(tmp_path)
    assert tables.places.ids == ["007", "7", "9007199254740993", "NA"]
    assert [tables.places.ids[row] for row in tables.input_order] == ["007", "7", "NA", "9007199254740993"]
    assert tables.visits.users == ["01", "1"]
    assert tables.visits.place.tolist() == [0, 1, 3, 2]
    assert local_times(tables) == [line.split(",")[2][:19] for line in VISITS.splitlines()[1:]]


@pytest.mark.parametrize("dropped", [[], ["user_id"], ["user_id", "time"], ["query", "lat", "lon"]])
def test_the_order_of_rows_never_matters(dropped):
    pick = random.Random(0).choice
    places = table_of(PLACES)
    rows = [
        {
            "user_id": pick(["a", "b", "c"] + [None] * ("query" not in dropped)),
            "place_id": pick(places["place_id"].to_pylist()),
            "time": 1_700_000_000 + pick([0, 1, 10**7]),
            "query": pick(["tea", "gym"]),
            "lat": pick([40.1, 40.2]),
            "lon": -74.0,
            "weight": pick([1, 2]),
        }
        for _ in range(300)
    ]
    for row in rows[::3]:
        row["time"] = row["time"] if row["user_id"] else None
    table = pa.Table.from_pylist(rows).drop_columns(dropped)
    tables = read_tables(places, table)
    assert tables.visits.canonical_order().tolist() == list(range(300))
    assert contents(read_tables(places[::-1], table[::-1])) == contents(tables)


def test_one_check_in_file_gives_places_with_their_most_common_values(tmp_path):
    tables = read(tmp_path, CHECKINS, None)
    assert tables.places.lat.tolist() == [40.7, 40.8]
    assert tables.places.text("category") == ["Pub", "Park"]
    assert len(tables.visits) == 5
    header, *lines = CHECKINS.splitlines()
    assert contents(read(tmp_path, "\n".join([header, *lines[::-1]]), None)) == contents(tables)


@pytest.mark.parametrize("query", ["", "query,"])
def test_the_location_of_the_place_is_never_taken_for_that_of_the_user(tmp_path, query):
    log = f"{query}user_id,place_id,time,lat,lon\n{query}a,7,1700000000,40.7412,-73.9807\n"
    assert np.isnan(read(tmp_path, PLACES, log).visits.lat).all()
    assert np.isnan(read(tmp_path, log, None).visits.lat).all()


def test_a_search_needs_no_user_and_no_time(tmp_path):
    visits = read(tmp_path, PLACES, "query,lat,lon,place_id,search_id\n ramen ,40.7,-74,007,s1\ngym,,,NA,\n").visits
    assert (visits.queries, visits.searches) == (["gym", "ramen"], ["s1"])
    assert visits.user.tolist() == [NONE] * 2
    assert visits.time.tolist() == visits.local.tolist() == [NO_TIME] * 2
    assert visits.lat[visits.query == 1].tolist() == [40.7]


def test_a_catalogue_that_names_owners_is_not_a_log(tmp_path):
    assert len(read(tmp_path, "place_id,user_id,lat,lon\na,owner,40.7,-74\n", None).visits) == 0


def test_the_mapping_and_the_ignored_columns_are_logged(tmp_path, caplog):
    with caplog.at_level(logging.INFO, "wherenext"):
        read(tmp_path, "Place ID,Latitude,lng,Remarks\na,40.7,-74,fine\n", None)
    assert 'place_id = "Place ID", lat = "Latitude", lon = "lng"' in caplog.text
    assert 'ignored "Remarks"' in caplog.text


def test_any_column_can_be_named_even_differently_in_each_table(tmp_path):
    places, visits = PLACES.replace("place_id", "Nr"), VISITS.replace("place_id", "Laden")
    with pytest.raises(InputError, match=r'no column holds "place_id".*"Nr"[\s\S]*--column place_id=NAME'):
        read(tmp_path, places, visits)
    assert contents(read(tmp_path, places, visits, columns={"place_id": ["nr", "Laden"]})) == contents(read(tmp_path))
    assert read(tmp_path, columns={"name": ""}).places.text("name") == [""] * 4
    with pytest.raises(InputError, match="name=titel: there is no such column"):
        read(tmp_path, columns={"name": "titel"})


@pytest.mark.parametrize("twin", ["latitude", "lat"])
def test_two_columns_for_one_field_must_agree(tmp_path, twin):
    assert read(tmp_path, f"id,lat,{twin},lon\na,40.7,40.70,-74\n", None).places.lat == [40.7]
    with pytest.raises(InputError, match=r"could each be \"lat\", and they differ[\s\S]*--column"):
        read(tmp_path, f"id,lat,{twin},lon\na,40.7,41.7,-74\n", None)


def test_two_spellings_of_one_instant_agree(tmp_path):
    tables = read(tmp_path, PLACES, "user_id,place_id,time,timestamp\na,7,2023-11-14T22:13:20Z,1700000000000\n")
    assert tables.visits.time.tolist() == [1_700_000_000]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("x,,,139.7,35.6,", r'"lat" must have latitudes.*row 6: 139.7\)[\s\S]*swapped'),
        ("x,,,4511322,585040,", r"row 6: 4511322[\s\S]*projected"),
        ("x,,,0,0,", r"rather than \(0, 0\).*row 6"),
        ("x,,,,-74,", r'"lat" must have a value.*row 6: empty'),
        ("x,,,40.7,inf,", r'"lon" must hold numbers.*row 6: inf'),
        ("x,,,40.7,-74,about 4", r'"rating" must hold numbers.*row 6: about 4'),
        (",Nameless,,40.7,-74,", r'"place_id" must have a value.*row 6'),
        ("7,Café Tilleul,,41.5,-74,", r"one ID to one place, but 2 rows do not \(row 3: 7; row 6: 7\)"),
        ("7,Another Shop,,40.7412,-73.9807,", "one ID to one place"),
        ("x,Fish, Chips,Pub,40.7,-74,4", r"6 fields of the header.*row 6: x \| Fish"),
        ("x,,,(40.7),-74,", r'"lat" must hold numbers.*row 6'),
        ("Total,,,162.9,-295.9,12", "must have latitudes.*row 6"),
        ("```", "6 fields of the header.*row 6"),
        ("x,Cut short,Pub,40.7", "6 fields of the header.*row 6"),
    ],
)
def test_a_bad_place_stops_the_run_and_names_the_cause(tmp_path, line, message):
    with pytest.raises(InputError, match=f"places.csv: .*{message}"):
        read(tmp_path, PLACES + line)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a,7.0,2024-01-13", r"must name known places.*row 6: 7.0\)[\s\S]*IDs are text"),
        (",7,2024-01-13", '"user_id" must have a value.*row 6'),
        ("a,7,", '"time" must have a value.*row 6'),
        ("a,7,yesterday", '"time" must hold dates.*row 6: yesterday'),
        ("a,7,9999-12-31", r"a year from now.*row 6[\s\S]*future"),
    ],
)
def test_a_bad_visit_stops_the_run_and_names_the_cause(tmp_path, line, message):
    with pytest.raises(InputError, match=f"visits.csv: .*{message}"):
        read(tmp_path, PLACES, VISITS + line)


@pytest.mark.parametrize("point", ["-73.99,40.73", "-0.12,51.5"])
def test_a_swap_that_stays_in_range_is_caught_and_can_be_settled_either_way(tmp_path, point):
    places = f"place_id,lat,lon\na,{point}\n"
    with pytest.raises(InputError, match="swapped"):
        read(tmp_path, places, None)
    assert read(tmp_path, places, None, columns={"lat": "lon", "lon": "lat"}).places.lat[0] > 40
    assert read(tmp_path, places, None, columns={"lat": "lat"}).places.lat[0] < 0


def test_a_check_in_far_from_its_place_is_a_conflict(tmp_path):
    with pytest.raises(InputError, match=r"one ID to one place, but 1 row does not \(row 7: x\)"):
        read(tmp_path, CHECKINS + "a,x,Pub,34.05,-118.2,1700000500\n", None)


@pytest.mark.parametrize(
    ("weight", "message"),
    [
        ("0", "positive"),
        ("1e40", "positive"),
        ('"1,234"', "read one way"),
        ("1 234", "thousands marks"),
        ("2 kg", "without units"),
    ],
)
def test_a_doubtful_weight_is_refused(tmp_path, weight, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, PLACES, f"user_id,place_id,time,weight\na,7,1700000000,2\na,7,1700000000,{weight}\n")


def test_skipped_rows_are_written_out_with_reasons_and_leave_no_trace(tmp_path):
    places, visits = PLACES + "x,,,0,0,\n", VISITS + "\nghost,x,2024-01-13\nlate,7,soon\nshort,7\n"
    report = tmp_path / "skipped.csv"
    assert contents(read(tmp_path, places, visits, skip_bad_rows=report)) == contents(read(tmp_path))
    rows = list(csv.DictReader(report.read_text().splitlines()))
    assert [(row["file"][-10:], row["row"]) for row in rows] == [("places.csv", "6")] + [
        ("visits.csv", n) for n in "789"
    ]
    assert "known places" in rows[1]["reason"]
    assert json.loads(rows[2]["values"]) == {"user_id": "late", "place_id": "7", "time": "soon"}


def test_skipping_never_drops_every_row_or_overwrites_another_file(tmp_path):
    with pytest.raises(InputError, match="known places"):
        read(tmp_path, PLACES, "user_id,place_id,time\na,x,2024-01-13\n", skip_bad_rows=tmp_path / "skipped.csv")
    with pytest.raises(InputError, match="would overwrite"):
        read(tmp_path, skip_bad_rows=tmp_path / "visits.csv")
    assert (tmp_path / "visits.csv").read_text() == VISITS


def test_cases_follow_their_rows_into_canonical_order(tmp_path):
    places = read_places(table_of(PLACES))
    later = (
        "user_id,place_id,time,Case\nb,7,2024-01-02,test\nb,7,2024-01-02,\na,NA,2024-01-03,valid\na,7,2024-01-01,test\n"
    )
    path = save(tmp_path / "later.csv", later)
    visits, marked = read_cases(path, places, "case", "test")
    assert visits.place.tolist() == read_visits(path, places).place.tolist()
    assert marked.tolist() == [True, False, False, True]
    with pytest.raises(InputError, match=r'no row has "dev".*"test", "valid"'):
        read_cases(path, places, "case", "dev")


def test_an_update_keeps_absent_columns_and_clears_empty_cells():
    known = read_places(table_of(PLACES))
    changes = table_of("place_id,lat,lon,category\n7,40.75,-73.98,\n1,40.76,-73.97,Bar\n")
    tables = read_update(known, changes, table_of("user_id,place_id,time\na,1,2024-01-01\na,NA,2024-01-02\n"))
    assert tables.places.ids == ["007", "1", "7", "9007199254740993", "NA"]
    assert tables.places.text("name")[1:3] == ["", "Café Tilleul"]
    assert tables.places.text("category")[:3] == ["Ramen", "Bar", ""]
    assert (tables.input_order.tolist(), tables.visits.place.tolist()) == ([2, 1], [1, 4])


def test_an_update_needs_coordinates_only_for_new_places():
    known = read_places(records_of(PLACES))
    closed = read_update(known, [{"place_id": "NA", "closed": True}], None).places
    assert closed.closed.tolist() == [False, False, False, True]
    assert closed.table.drop_columns("closed").equals(known.table.drop_columns("closed"))
    assert read_update(closed, [{"place_id": "NA", "name": "Gym"}], None).places.closed[3]
    with pytest.raises(InputError, match='A new place needs "lat"'):
        read_update(known, [{"place_id": "new", "name": "Gym"}], None)


def test_a_long_log_of_many_users_and_years_is_in_canonical_order():
    rng = np.random.default_rng(0)
    time = rng.choice([2 * 10**8, 17 * 10**8], 200_000) + rng.integers(20, size=200_000)
    log = pa.table(
        {"user_id": rng.integers(70_000, size=200_000), "place_id": rng.choice(["7", "NA"], 200_000), "time": time}
    )
    visits = read_visits(log, read_places(table_of(PLACES)))
    assert (visits.canonical_order() == np.arange(len(log))).all()
    assert (np.sort(visits.time) == np.sort(time)).all()
