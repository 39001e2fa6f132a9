"""What `compare` finds."""

from dataclasses import dataclass

from wherenext.evaluation.metrics import Estimate
from wherenext.evaluation.text_table import aligned
from wherenext.sid import Quality


@dataclass(frozen=True)
class Accuracy:
    value: float
    difference: Estimate | None
    """From the first row, on the same cases."""
    p_value: float | None
    """Of a paired permutation test against the first row, Holm-adjusted over the rows."""


@dataclass(frozen=True)
class Row:
    label: str
    quality: Quality
    accuracy: dict[str, Accuracy]
    """By measure. Empty when no model was fitted."""


@dataclass(frozen=True)
class Comparison:
    title: str
    cases: int
    seeds: int
    rows: list[Row]

    def tables(self) -> dict[str, list[list[str]]]:
        """Return each table under its caption, as rows of text with the header first."""
        first, seeds = self.rows[0], f", mean of {self.seeds} seeds" if self.seeds > 1 else ""
        quality = [[row.label, *row.quality.figures().values()] for row in self.rows]
        tables = {f"IDs of {first.quality.places:,} places{seeds}": [["", *first.quality.figures()], *quality]}
        if first.accuracy:
            header = [cell for name in first.accuracy for cell in (name, "Δ", "p")]
            rows = [
                [row.label, *(cell for found in row.accuracy.values() for cell in _cells(found))] for row in self.rows
            ]
            tables[f"Accuracy on {self.cases:,} cases{seeds}"] = [["", *header], *rows]
        return tables

    def notes(self) -> list[str]:
        """Return what a reader needs to know about the figures."""
        notes = ["Distances shrink as IDs multiply, so read them beside the number of distinct IDs."]
        if self.rows[0].accuracy:
            notes.append(
                f'Δ is the difference from "{self.rows[0].label}" with its 95% interval, and p a paired permutation '
                "test, Holm-adjusted.\nBoth allow for the choice of users, but not of the seed."
            )
        return notes

    def __str__(self) -> str:
        tables = ["\n".join([caption, *aligned(lines)]) for caption, lines in self.tables().items()]
        return "\n\n".join([self.title, *tables, "\n".join(self.notes())])


def _cells(found: Accuracy) -> list[str]:
    if found.difference is None or found.p_value is None:
        return [f"{found.value:.3f}", "", ""]
    margin = "" if found.difference.margin is None else f" ±{found.difference.margin:.3f}"
    p_value = "<0.001" if found.p_value < 0.001 else f"{found.p_value:.3f}"
    return [f"{found.value:.3f}", f"{found.difference.value:+.3f}{margin}", p_value]
