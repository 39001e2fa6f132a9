"""From a catalogue and its training visits to one text for each place (BLCSRec §3.1.1)."""

from dataclasses import dataclass

from wherenext.config.describing import TEMPLATE, Describing
from wherenext.data.places import Places
from wherenext.data.visits import Visits
from wherenext.describe.addresses import fill_addresses
from wherenext.describe.habits import Habits
from wherenext.describe.template import write_profiles
from wherenext.describe.writer import choose_writer
from wherenext.describe.written import Commission
from wherenext.progress import log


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
    writer = choose_writer(settings)
    habits = Habits.of(places, visits) if settings.profiles and len(visits) else None
    if settings.endpoint:
        log.warning(forecast(places, visits, settings))
    places = fill_addresses(places, settings, writer)
    profiles = write_profiles(habits) if habits else [""] * len(places)
    if habits and writer:
        for row, profile in Commission(places, visits, habits).write(writer).items():
            profiles[row] = profile
    return Description(places, profiles, compose(places, profiles, settings))


def forecast(places: Places, visits: Visits, settings: Describing) -> str:
    """Say how many calls the chat model will get at most, without making one."""
    if settings.writer == TEMPLATE:
        return "The template writer makes no calls."
    calls = {}
    if settings.addresses and settings.language:
        may_be_found = settings.osm or settings.nominatim
        calls["addresses"] = len(places) if may_be_found else len(set(places.text("address")) - {""})
    if settings.profiles and len(visits):
        commission = Commission(places, visits, Habits.of(places, visits))
        calls |= {"users": len(commission.users), "places": len(commission.rows)}
    parts = "".join(f", {count:,} for {subject}" for subject, count in calls.items())
    where = settings.endpoint or "this machine"
    return f'"{settings.writer}" at {where} gets at most {sum(calls.values()):,} calls{parts}, less those in the cache.'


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
