"""Profiles written by a chat model in BLCSRec's two stages: each user's, then each place's (§3.1.1)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wherenext.arrays import Ints
from wherenext.data.clock import DAY, HOUR, WEEKDAYS, weekday
from wherenext.data.places import Places
from wherenext.data.visits import NONE, Visits
from wherenext.describe.habits import FEWEST_VISITORS, PERIODS, Habits, strongest
from wherenext.describe.prompts import PLACE_TASK, USER_TASK, Facts, make_prompt
from wherenext.describe.writer import Writer

VISITS_SHOWN = 50
VISITORS_SHOWN = 10
TIMES_SHOWN = 5
PERIODS_SHOWN = 3


@dataclass(frozen=True, eq=False)
class Commission:
    """The profiles to be written. No prompt holds a user's ID or query."""

    places: Places
    visits: Visits
    habits: Habits

    @cached_property
    def rows(self) -> Ints:
        """The places with enough visitors for a profile."""
        return np.flatnonzero(self.habits.visitors >= FEWEST_VISITORS)

    @cached_property
    def regulars(self) -> Ints:
        """Each of those places' most frequent visitors [len(rows), VISITORS_SHOWN], padded with NONE."""
        return strongest(self.habits.attendance[self.rows], VISITORS_SHOWN)

    @cached_property
    def users(self) -> Ints:
        """The users whose profile some place needs."""
        return np.unique(self.regulars[self.regulars != NONE])

    def write(self, writer: Writer) -> dict[int, str]:
        """Return the complete profiles, by place."""
        language, ids, users = writer.settings.language, self.visits.users, self.users.tolist()
        prompts = [self._user_prompt(user, language) for user in users]
        written = writer.write(prompts, "Profiles of users", [[ids[user]] for user in users])
        profile_of = dict(zip(users, written, strict=True))

        rows, attendance = self.rows.tolist(), self.habits.attendance
        prompts = [
            self._place_prompt(row, {user: profile_of[user] for user in regulars if user != NONE}, language)
            for row, regulars in zip(rows, self.regulars.tolist(), strict=True)
        ]
        visitors = (attendance.indices[attendance.indptr[row] : attendance.indptr[row + 1]].tolist() for row in rows)
        written = writer.write(prompts, "Profiles of places", [[ids[user] for user in users] for users in visitors])
        return {row: profile for row, profile in zip(rows, written, strict=True) if profile}

    def _user_prompt(self, user: int, language: str | None) -> str:
        latest = self._history(user)[-VISITS_SHOWN:]
        category, address = self._columns["category"], self._columns["address"]
        visits: list[Facts] = [
            ", ".join(filter(None, (time, category[place], address[place])))
            for time, place in zip(self._times(latest), self.visits.place[latest].tolist(), strict=True)
        ]
        return make_prompt(USER_TASK, {"visits": visits}, language)

    def _place_prompt(self, row: int, profile_of: dict[int, str], language: str | None) -> str:
        visitors: list[Facts] = []
        for user, profile in profile_of.items():
            history = self._history(user)
            times = self._times(history[self.visits.place[history] == row][-TIMES_SHOWN:])
            visitors.append({"profile": profile, "times": ", ".join(times)})
        periods = self.habits.periods[row]
        busiest = [PERIODS[period] for period in np.argsort(-periods, kind="stable")[:PERIODS_SHOWN] if periods[period]]
        facts: dict[str, Facts] = {name: column[row] for name, column in self._columns.items()}
        return make_prompt(PLACE_TASK, facts | {"busiest": ", ".join(busiest), "visitors": visitors}, language)

    @cached_property
    def _columns(self) -> dict[str, list[str]]:
        return {name: self.places.text(name) for name in ("name", "category", "address")}

    def _history(self, user: int) -> Ints:
        return np.arange(self.visits.user_starts[user], self.visits.user_starts[user + 1])

    def _times(self, rows: Ints) -> list[str]:
        local = self.visits.local[rows]
        days, hours = weekday(local).tolist(), (local % DAY // HOUR).tolist()
        return [f"{WEEKDAYS[day][:3]} {hour:02}:00" for day, hour in zip(days, hours, strict=True)]
