"""When each place is open, by its `opening_hours` in OpenStreetMap's syntax and on its own clock."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
from opening_hours import OpeningHours, State, validate

from wherenext.arrays import Bools, Ints
from wherenext.data.clock import EPOCH, to_local
from wherenext.data.places import Places
from wherenext.progress import log

MINUTE = timedelta(minutes=1)
WEEK = timedelta(weeks=1)
A_MONDAY = datetime(2024, 1, 1)
MONDAY_MINUTE = (A_MONDAY - EPOCH) // MINUTE
SAME_EVERY_WEEK = re.compile(r"(Mo|Tu|We|Th|Fr|Sa|Su|off|closed|24/7|\d?\d:\d\d|[-,; ])*")


class Hours:
    """Only a place that its hours call closed is shut. Missing, unreadable and "unknown" hours count as open.

    Most hours repeat every week, and are looked up in a table. Those with dates, holidays or sunsets are asked anew.
    """

    def __init__(self, places: Places) -> None:
        self._places = places
        self._text_of, self._texts = places.labels("opening_hours")
        self._zones = [ZoneInfo(name) for name in places.zones.names]
        self._is_dated = np.array([not SAME_EVERY_WEEK.fullmatch(text) and validate(text) for text in self._texts])
        self._dated: dict[int, OpeningHours] = {}
        # A bit for each minute of the week [bytes, texts].
        self._shut = np.zeros((WEEK // MINUTE // 8, len(self._texts)), np.uint8)
        for number in np.flatnonzero(~self._is_dated).tolist():
            self._shut[:, number] = np.packbits(_shut_minutes(self._texts[number]), bitorder="little")

    def are_open(self, rows: Ints, instants: Ints) -> Bools:
        """Return whether each place is open at the instant beside it."""
        texts, (zones, names) = self._text_of[rows], self._places.zones
        minutes = (to_local(instants, zones[rows], names) // 60 - MONDAY_MINUTE) % (WEEK // MINUTE)
        is_open = (self._shut[minutes >> 3, texts] >> (minutes & 7)) & 1 == 0
        for at in self._is_dated[texts].nonzero()[0].tolist():
            moment = datetime.fromtimestamp(int(instants[at]), ZoneInfo("UTC"))
            is_open[at] = not self._calendar(int(rows[at])).is_closed(moment)
        return np.asarray(is_open)

    def kinds(self) -> tuple[Ints, Ints]:
        """Group the places that always open and close together. Return one row of each kind, and each place's kind."""
        weekly = self._text_of.astype(np.int64) * len(self._zones) + self._places.zones.numbers
        keys = np.where(self._is_dated[self._text_of], -1 - np.arange(len(weekly)), weekly)
        _, examples, kind = np.unique(keys, return_index=True, return_inverse=True)
        return examples, kind

    def _calendar(self, row: int) -> OpeningHours:
        if row not in self._dated:
            places = self._places
            # The coordinates give the country, for its holidays, and the times of the sun.
            zone, spot = self._zones[places.zones.numbers[row]], (places.lat[row], places.lon[row])
            self._dated[row] = OpeningHours(self._texts[self._text_of[row]], zone, coords=spot, auto_timezone=False)
        return self._dated[row]


def warn_of_unreadable_hours(places: Places) -> None:
    numbers, texts = places.labels("opening_hours")
    rows = np.flatnonzero(np.array([bool(text) and not validate(text) for text in texts])[numbers])
    if len(rows):
        place, text = places.ids[rows[0]], texts[numbers[rows[0]]]
        log.warning(
            f'{len(rows):,} places count as always open, since their "opening_hours" are not in OpenStreetMap\'s '
            f'syntax (place "{place}": {text[:80]!r}). Write them as "Mo-Fr 09:00-17:00".'
        )


def _shut_minutes(text: str) -> Bools:
    shut = np.zeros(WEEK // MINUTE, bool)
    if validate(text):
        for start, end, state, _ in OpeningHours(text).intervals(A_MONDAY, A_MONDAY + WEEK):
            shut[(start - A_MONDAY) // MINUTE : (end - A_MONDAY) // MINUTE] = state == State.CLOSED
    return shut
