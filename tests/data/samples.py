"""Two small made-up tables, and a way to compare whatever is read from them."""

import csv
import io

import pyarrow as pa

from wherenext.config.reading import Reading
from wherenext.data.read import read_tables

PLACES = """\
place_id,name,category,lat,lon,rating
007,"Noodles, Etc.",Ramen,40.7301,-73.9912,4.5
7,Café Tilleul,Café,40.7412,-73.9807,4
NA,Harbour's Gym - East,Gym,40.7023,-74.0131,
9007199254740993,Kissa Momo,Café,35.6812,139.7671,3.5
"""
VISITS = """\
user_id,place_id,time
01,007,2024-01-13T12:30:00-05:00
01,7,2024-07-02T08:05:09-04:00
1,NA,2024-03-04T18:00:00-05:00
1,9007199254740993,2024-05-06T03:00:00+09:00
"""


def rows_of(text):
    return list(csv.reader(io.StringIO(text)))


def records_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def table_of(text):
    return pa.Table.from_pylist(records_of(text))


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(folder, places=PLACES, visits=VISITS, **reading):
    """Read two tables, each given as the content of a CSV file or as any source."""
    sources = [
        save(folder / name, source) if isinstance(source, str | bytes) else source
        for name, source in (("places.csv", places), ("visits.csv", visits))
    ]
    return read_tables(*sources, Reading(**reading))


def contents(tables):
    visits = tables.visits
    columns = {name: str(column.tolist()) for name, column in visits.columns.items()}
    return tables.places.table.to_pylist(), columns, visits.users, visits.queries, visits.searches


def local_times(tables):
    return [str(time) for time in tables.visits.local.astype("datetime64[s]")]
