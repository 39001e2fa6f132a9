import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from towns import always_open

import wherenext


@pytest.fixture(scope="session")
def catalogue(city):
    """Some of the model's places, new ones, and twins of both, so that IDs collide across parts. In no order."""
    known, new = always_open(city.places)[:40], always_open(wherenext.simulate(places=150, visits=100, seed=1).places)
    renamed = [
        table.set_column(0, "place_id", pa.array([f"{prefix}{row}" for row in range(len(table))]))
        for prefix, table in (("z", new), ("twin", known), ("é", new[:30]), ("00", new[:30]))
    ]
    return pa.concat_tables([*renamed[:2], known, *renamed[2:]])


@pytest.fixture(scope="session")
def catalogue_folder(catalogue, tmp_path_factory):
    folder = tmp_path_factory.mktemp("places")
    pq.write_table(catalogue[:200], folder / "a.parquet", row_group_size=70)
    pq.write_table(catalogue[200:], folder / "b.parquet")
    (folder / "_SUCCESS").touch()
    return folder


@pytest.fixture(scope="session")
def requests(city):
    visits = city.visits[-600:]
    return pa.table(
        {
            "request_id": range(len(visits)),
            "user": visits["user_id"],
            "time": visits["time"],
            "k": [0 if row == 7 else 1 + row % 5 for row in range(len(visits))],
        }
    )
