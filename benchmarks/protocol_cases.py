"""Check that a protocol, run on the joined rows of a prepared set, finds the cases that the set marks.

python benchmarks/protocol_cases.py DATA/nyc-user [gnpr-sid]
"""

import argparse
import logging
from pathlib import Path

import pyarrow as pa

from wherenext.config.reading import Reading
from wherenext.data.protocols import PROTOCOLS, Checkins, split
from wherenext.data.read import read_cases, read_tables
from wherenext.data.tables.sources import open_sheet


def marked_cases(later: object, checkins: Checkins) -> set[tuple[str, int, int]]:
    visits, is_case = read_cases(later, checkins.places, "case", "test")
    cases = visits.take(is_case)
    return {
        (visits.users[user], time, place) for user, time, place in zip(cases.user, cases.time, cases.place, strict=True)
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds places.csv, train.csv.gz and later.csv.gz")
    parser.add_argument("protocol", nargs="?", choices=PROTOCOLS, default="gnpr-sid")
    options = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    parts = [open_sheet(options.folder / f"{name}.csv.gz", "visits", Reading()).table for name in ("train", "later")]
    joined = pa.concat_tables(part.select(["user_id", "place_id", "time"]) for part in parts)
    tables = read_tables(options.folder / "places.csv", joined)
    checkins = Checkins(tables.places, tables.visits)
    ours = marked_cases(split(checkins, PROTOCOLS[options.protocol]).later, checkins)
    theirs = marked_cases(options.folder / "later.csv.gz", checkins)
    same_time = {case[:2] for case in ours} & {case[:2] for case in theirs}
    print(f"{len(ours):,} cases found and {len(theirs):,} marked.")
    print(f"{len(same_time):,} agree in user and time, and {len(ours & theirs):,} in place too.")


if __name__ == "__main__":
    main()
