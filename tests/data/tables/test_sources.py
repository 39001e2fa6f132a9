import gzip
import json
import unicodedata
from datetime import datetime

import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import shapely
from data.samples import PLACES, VISITS, contents, local_times, read, records_of, rows_of, save, table_of

from wherenext.data.tables import limits
from wherenext.errors import InputError


def joined(text, separator, cell=lambda value: f'"{value}"' if "," in value else value):
    return "".join(separator.join(map(cell, row)) + "\n" for row in rows_of(text))


def reheaded(text, change):
    header, rest = text.split("\n", 1)
    return f"{change(header)}\n{rest}"


SPELLINGS = {
    "gzip": lambda text: gzip.compress(text.encode()),
    "byte-order mark": lambda text: "\ufeff" + text,
    "windows line ends": lambda text: text.replace("\n", "\r\n"),
    "old mac line ends": lambda text: text.replace("\n", "\r"),
    "no last line end": str.rstrip,
    "tabs": lambda text: joined(text, "\t", str),
    "semicolons and decimal commas": lambda text: joined(
        text, ";", lambda v: v.replace(".", ",") if v[-1:].isdigit() else v
    ),
    "all in quotes": lambda text: joined(text, ",", lambda value: f'"{value}"'),
    "space after separator": lambda text: joined(text, ", "),
    "stray spaces": lambda text: joined(text, ";", lambda value: f" {value}\u00a0"),
    "title rows": lambda text: f"Weekly report, by name\n# Exported: today\n\n{text}",
    "separator hint": lambda text: "sep=;\n" + joined(text, ";"),
    "empty rows": lambda text: text.replace("\n", "\n\n", 2) + ",,\n   \n\n",
    "empty last column": lambda text: text.replace("\n", ",\n"),
    "separator after each row": lambda text: reheaded(text.replace("\n", ",\n"), lambda header: header[:-1]),
    "names as words": lambda text: reheaded(text, lambda header: header.replace("_", " ").title()),
    "units in names": lambda text: text.replace("lat,lon", "Latitude (deg),Longitude (WGS84)"),
    "reversed columns": lambda text: "".join(";".join(row[::-1]) + "\n" for row in rows_of(text)),
    "decomposed accents": lambda text: unicodedata.normalize("NFD", text),
    "no-break spaces and line breaks": lambda text: text.replace("Kissa ", "Kissa\u00a0").replace(", Etc", ",\nEtc"),
    "curly apostrophe and dash": lambda text: text.replace("'", "\u2019").replace(" - ", " \u2013 "),
    "typographic minus": lambda text: text.replace(",-7", ",\u22127"),
    "n/a for a missing number": lambda text: text.replace("-74.0131,", "-74.0131,n/a"),
    "json lines": lambda text: "\r\n\r\n".join(map(json.dumps, records_of(text))),
    "json array": lambda text: json.dumps(records_of(text), indent=2),
    "json object around an array": lambda text: json.dumps({"rows": records_of(text)}),
}


@pytest.fixture
def clean(tmp_path):
    return contents(read(tmp_path))


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, clean, spelling):
    assert contents(read(tmp_path, *map(SPELLINGS[spelling], (PLACES, VISITS)))) == clean


@pytest.mark.parametrize(
    "frame",
    [table_of, records_of, lambda text: pl.DataFrame(records_of(text)), lambda text: pd.DataFrame(records_of(text)),
     lambda text: pd.DataFrame(records_of(text), dtype="category"),
     lambda text: pd.DataFrame(records_of(text)).set_index("place_id"),
     lambda text: pl.DataFrame(records_of(text)).cast({"place_id": pl.Categorical})],
)  # fmt: skip
def test_a_frame_reads_as_the_file(tmp_path, clean, frame):
    assert contents(read(tmp_path, frame(PLACES), frame(VISITS))) == clean


@pytest.mark.parametrize("ids", [[7, 12], [7.0, 12.0], [7, "12"], [7.0, 12]])
def test_whole_numbers_are_the_same_ids_however_they_are_typed(tmp_path, ids):
    places = "place_id,lat,lon\n7,40.7,-74\n12,40.8,-74\n"
    records = [{"user_id": 5.0, "place_id": place, "time": 1_700_000_000 + at} for at, place in enumerate(ids)]
    for source in pd.DataFrame(records), "\n".join(map(json.dumps, records)):
        tables = read(tmp_path, places, source)
        assert (tables.visits.users, [tables.places.ids[row] for row in tables.visits.place]) == (["5"], ["7", "12"])


def test_a_float_too_large_to_be_exact_is_no_id(tmp_path):
    with pytest.raises(InputError, match="lost its last digits"):
        read(tmp_path, pd.DataFrame({"place_id": [9007199254740993.0], "lat": [40.7], "lon": [-74]}), None)


def test_naive_datetimes_are_local_and_aware_ones_are_instants(tmp_path):
    naive, aware = pd.Timestamp("2024-07-02 14:00"), pd.Timestamp("2024-07-02 20:00", tz="Europe/Paris")
    for times in [naive, naive], [aware, aware], [naive, aware]:
        frame = pd.DataFrame({"user_id": "a", "place_id": 7, "time": times})
        assert local_times(read(tmp_path, PLACES, frame)) == ["2024-07-02T14:00:00"] * 2


def test_a_folder_of_parquet_parts_is_one_table(tmp_path, clean):
    folder = tmp_path / "log [1]"
    pq.write_to_dataset(table_of(VISITS), folder, partition_cols=["user_id"])
    save(folder / "_SUCCESS", "")
    pq.write_table(table_of(PLACES), tmp_path / "places.parquet")
    assert contents(read(tmp_path, tmp_path / "places.parquet", folder)) == clean


def test_a_workbook_may_hold_notes_and_both_tables(tmp_path, clean):
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    visits = [[user, place, datetime.fromisoformat(time[:19])] for user, place, time in rows_of(VISITS)[1:]]
    places = [[7 if row[0] == "7" else row[0], *row[1:3], float(row[3]), *row[4:]] for row in rows_of(PLACES)[1:]]
    for title, text, rows in ("Visits", VISITS, visits), ("Places", PLACES, places):
        page = book.create_sheet(title)
        for row in [["Export"], [], rows_of(text)[0], *rows]:
            page.append([None, *row])
    book.save(path := tmp_path / "both.xlsx")
    assert contents(read(tmp_path, path, path)) == clean
    book["Places"].title = "March"
    book.save(path)
    with pytest.raises(InputError, match='"Visits", "March" each hold a table'):
        read(tmp_path, path, path)


def geoparquet(path, **column):
    rows = records_of(PLACES)
    shapes = [shapely.Point(float(row.pop("lon")), float(row.pop("lat"))).wkb for row in rows]
    geo = {"primary_column": "spot", "columns": {"spot": {"encoding": "WKB", **column}}}
    table = pa.Table.from_pylist(rows).append_column("spot", pa.array(shapes))
    pq.write_table(table.replace_schema_metadata({"geo": json.dumps(geo)}), path)
    return path


def test_geometry_has_the_longitude_first(tmp_path, clean):
    features = [
        {
            "type": "Feature",
            "id": row.pop("place_id"),
            "geometry": {"type": "Point", "coordinates": [float(row.pop("lon")), float(row.pop("lat"))]},
            "properties": row,
        }
        for row in records_of(PLACES)
    ]
    collection = {"type": "FeatureCollection", "bbox": [-75, 35, 140, 41], "features": features}
    with_wkt = [{"wkt": f"POINT ({row.pop('lon')} {row.pop('lat')})", **row} for row in records_of(PLACES)]
    for source in (
        json.dumps(collection),
        "\n".join(map(json.dumps, features)),
        geoparquet(tmp_path / "g.parquet"),
        with_wkt,
    ):
        assert contents(read(tmp_path, source)) == clean


def test_a_shape_stands_for_its_middle_and_an_empty_one_is_a_bad_row(tmp_path):
    shapes = 'ref,geometry\na,"POLYGON ((2 48, 4 48, 4 50, 2 50, 2 48))"\nb,POINT EMPTY\nc,\n'
    with pytest.raises(InputError, match="a point or a shape, but 2 rows do not"):
        read(tmp_path, shapes, None)
    places = read(tmp_path, shapes, None, skip_bad_rows=tmp_path / "skipped.csv").places
    assert (places.ids, places.lat.tolist(), places.lon.tolist()) == (["a"], [49], [3])


def test_projected_geoparquet_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"projected \(UTM 18N\)"):
        read(tmp_path, geoparquet(tmp_path / "g.parquet", crs={"type": "ProjectedCRS", "name": "UTM 18N"}))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_must_be_named(tmp_path, clean, encoding):
    with pytest.raises(InputError, match=r"not UTF-8[\s\S]*--encoding cp1252 .in Python, reading=..encoding"):
        read(tmp_path, PLACES.encode(encoding))
    assert contents(read(tmp_path, PLACES.encode(encoding), VISITS.encode(encoding), encoding=encoding)) == clean


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        ("place_id,lat,lon\n", "no rows"),
        ("place_id,lat,lon\n,,\n", "no rows"),
        (gzip.compress(PLACES.encode())[:-20], "not a whole gzip file"),
        (b"PAR1 and no more", "not a whole Parquet file"),
        (b"PK\x03\x04 and no more", "not a whole xlsx workbook"),
        ('[{"place_id": "a"},', "neither JSON"),
        ('{"id": "a", "lat": 40.7, "lon": -74}\n{"id": "b", "lat"\n', "one whole JSON object.*row 2"),
        ('id,lat,lon,name\na,40.7,-74,"Open quote\nb,40.8,-74,Swallowed\n', "row 2 has a stray quote"),
        ([{"id": ["a"], "lat": 40.7, "lon": -74}], "plain values"),
        ([{"id": b"\xff", "lat": 40.7, "lon": -74}], "raw bytes"),
        (42, "expected a path or a pandas"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_broken_source_gets_a_message(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content, None)


def test_each_limit_has_its_refusal(tmp_path, monkeypatch):
    def refuses(content, message):
        with pytest.raises(InputError, match=message):
            read(tmp_path, content, None)

    refuses(PLACES + f"x,{'n' * (limits.LONGEST_FIELD + 1)},,40.7,-74,\n", "limit of 128 KiB")
    refuses("place_id,lat,lon" + ",x" * limits.MOST_COLUMNS + "\n", "limit of 2,000 columns")
    monkeypatch.setattr(limits, "LONGEST_LINE", 1 << 20)
    refuses(PLACES + "x" * (2 << 20), "line 6 is longer than the limit")
    monkeypatch.setattr(limits, "ALWAYS_UNPACKED", 1 << 20)
    refuses(gzip.compress(b"\n" * (2 << 20)), "unpacks to over")
    pq.write_table(pa.table({"place_id": pa.nulls(1 << 20)}), tmp_path / "bomb.parquet")
    refuses(tmp_path / "bomb.parquet", "unpacks to over")


def test_a_large_file_is_mapped_and_reads_the_same(tmp_path, clean, monkeypatch):
    monkeypatch.setattr("wherenext.data.tables.text.BLOCK", 16)
    pq.write_table(table_of(PLACES), tmp_path / "places.parquet")
    for places in PLACES, tmp_path / "places.parquet":
        for spelling in "gzip", "all in quotes", "empty rows", "title rows", "json lines":
            assert contents(read(tmp_path, places, SPELLINGS[spelling](VISITS))) == clean
