"""Profiles written by rule. They cost nothing, and hold neither a user's ID nor a word that a user typed."""

import numpy as np

from wherenext.data.visits import NONE
from wherenext.describe.habits import FEWEST_VISITORS, PERIODS, Habits

LOYALTY = ("Visitors seldom return.", "Some visitors return.", "Visitors are regulars.")
VISITS_PER_VISITOR = (1.5, 4)
"""Where one phrase of `LOYALTY` gives way to the next."""


def write_profiles(habits: Habits) -> list[str]:
    """Return each place's profile, or "" where nobody has been."""
    visitors = habits.visitors
    loyalty = np.digitize(habits.attendance.sum(axis=1) / visitors.clip(1), VISITS_PER_VISITOR)
    facts = np.column_stack(
        [
            np.where(habits.periods.any(axis=1), habits.periods.argmax(axis=1), NONE),
            np.where(visitors > 0, loyalty, NONE),
            np.where(visitors[:, None] >= FEWEST_VISITORS, habits.visitor_tastes, NONE),
        ]
    )
    rows = list(zip(*facts.T.tolist(), strict=True))
    profile_of = {row: _write(habits.categories, *row) for row in set(rows)}
    return [profile_of[row] for row in rows]


def _write(categories: list[str], period: int, loyalty: int, *tastes: int) -> str:
    sentences = []
    if period != NONE:
        sentences.append(f"Busiest on {PERIODS[period]}.")
    if loyalty != NONE:
        sentences.append(LOYALTY[loyalty])
    if liked := [categories[taste] for taste in tastes if taste != NONE]:
        sentences.append(f"They also like: {', '.join(liked)}.")
    return " ".join(sentences)
