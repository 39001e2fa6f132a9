"""From a catalogue and its training visits to one text for each place (BLCSRec §3.1.1)."""

from dataclasses import dataclass

from wherenext.config.describing import Describing
from wherenext.data.places import Places
from wherenext.data.visits import Visits
from wherenext.describe.habits import Habits
from wherenext.describe.template import write_profiles


@dataclass(frozen=True, eq=False)
class Description:
    """What is known about each place, row by row."""

    places: Places
    """The catalogue, with the addresses that were found."""
    profiles: list[str]
    """Empty where nobody has been."""
    texts: list[str]
    """What the encoder reads: a line each for name, category, address, details and profile, where there is one."""


def describe(places: Places, visits: Visits, settings: Describing) -> Description:
    """Describe each place. Whatever is in `visits` shapes the IDs, so pass no row that the model is tested on."""
    profiles = write_profiles(Habits.of(places, visits)) if settings.profiles and len(visits) else [""] * len(places)
    return Description(places, profiles, compose(places, profiles, settings))


def compose(places: Places, profiles: list[str], settings: Describing) -> list[str]:
    """Return each place's text from its columns and its profile."""
    prices = [price and f"price {price}" for price in places.text("price")]
    ratings = ["" if rating is None else f"rated {rating:.2g}" for rating in places.table["rating"].to_pylist()]
    lines = (
        _join(places.text("name"), places.text("brand")),
        places.text("category"),
        _join(places.text("address"), places.text("city")) if settings.addresses else [""] * len(places),
        _join(_join(places.text("description"), prices), ratings),
        profiles,
    )
    return ["\n".join([" ".join(line.split()) for line in row if line]) for row in zip(*lines, strict=True)]


def _join(firsts: list[str], seconds: list[str]) -> list[str]:
    """Add each second part that the first does not hold already, as an address often holds its city."""
    return [
        first if second in first else f"{first}, {second}" if first else second
        for first, second in zip(firsts, seconds, strict=True)
    ]
