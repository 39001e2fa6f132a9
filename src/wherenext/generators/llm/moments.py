"""Time tokens. One token, such as `<Sat_14h_+30m>`, gives a visit's weekday, its hour and the gap before it."""

import numpy as np

from wherenext.arrays import Floats, Ints
from wherenext.data.clock import DAY, HOUR, WEEKDAYS, hour_of_day, weekday

DAYS = [day[:3] for day in WEEKDAYS]
GAPS = {
    "+0m": 0,
    "+5m": HOUR // 12,
    "+30m": HOUR // 2,
    "+2h": 2 * HOUR,
    "+6h": 6 * HOUR,
    "+16h": 16 * HOUR,
    "+36h": 36 * HOUR,
    "+4d": 4 * DAY,
    "+14d": 14 * DAY,
}
"""The least number of seconds in each kind of gap."""
FIRST = len(GAPS)
"""The kind of gap before the first visit of a prompt."""
SHAPE = (len(DAYS), 24, len(GAPS) + 1)
TOKENS = [f"<{day}_{hour}h_{gap}>" for day in DAYS for hour in range(24) for gap in (*GAPS, "first")]


def time_tokens(instants: Ints, local: Ints) -> list[str]:
    """Return the token of each of a run of visits, oldest first."""
    gaps = np.append(FIRST, np.searchsorted(list(GAPS.values())[1:], np.diff(instants), side="right"))
    numbers = np.ravel_multi_index((weekday(local), hour_of_day(local).astype(int), gaps), SHAPE)
    return [TOKENS[number] for number in numbers.tolist()]


def time_features() -> Floats:
    """Return a unit vector for each token [tokens, features], alike for near hours, like days and like gaps.

    A token's embedding is a linear map of it, so a token that the log never shows still means something.
    """
    day, hour, gap = np.unravel_index(np.arange(len(TOKENS)), SHAPE)
    hours_apart = (hour[:, None] - np.arange(24) + 12) % 24 - 12
    gaps_apart = gap[:, None] - np.arange(SHAPE[2])
    parts = [
        np.exp(-(hours_apart**2) / 3),
        np.exp(-(gaps_apart**2.0)),
        0.4 * np.eye(len(DAYS))[day],
        0.7 * np.eye(2)[day // DAYS.index("Sat")],
    ]
    features = np.concatenate(parts, axis=1)
    return np.asarray(features / np.linalg.norm(features, axis=1, keepdims=True), np.float32)
