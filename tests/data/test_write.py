import csv

import pyarrow as pa
import pytest

from wherenext.data.read import read_places
from wherenext.data.write import replacing, write_csv

IDS = ["=1+1", "+cmd", "-a_b", "@sum", "'=x", "''-x", "'plain", "-5", "'-5", "007", "NA", 'a,"b";c']


def places(ids):
    return pa.table({"place_id": ids, "lat": [40.7] * len(ids), "lon": [-74.0] * len(ids)})


@pytest.mark.parametrize("name", ["out.csv", "new/out.csv.gz"])
def test_ids_come_back_unchanged(tmp_path, name):
    write_csv(places(IDS), tmp_path / name)
    assert read_places(tmp_path / name).ids == sorted(IDS)


def test_no_text_starts_a_formula(tmp_path):
    write_csv(places([*IDS, "\t=1"]), tmp_path / "out.csv")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    assert [row["place_id"] for row in rows if row["place_id"][0] in "=+-@\t"] == ["-5"]
    assert rows[0]["lon"] == "-74"


def test_a_failed_write_harms_nothing(tmp_path):
    (path := tmp_path / "out.csv").write_text("before")
    with pytest.raises(pa.ArrowException):
        write_csv(pa.table({"nested": [[1]]}), path)
    assert (path.read_text(), list(tmp_path.iterdir())) == ("before", [path])


def test_a_link_is_written_through(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "real")
    with replacing(tmp_path / "link") as draft:
        draft.write_text("new")
    assert (tmp_path / "real").read_text() == "new"
