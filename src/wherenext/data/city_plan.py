"""What the simulated city is made of: its kinds of place, its people's days, and the words of its invented names."""

from typing import NamedTuple


class Hours(NamedTuple):
    """Open from `opens` to `closes` o'clock on the first `days` days of the week."""

    opens: int
    closes: int
    days: int = 7

    def __str__(self) -> str:
        """Return OpenStreetMap's spelling."""
        if self == ALWAYS:
            return "24/7"
        last_day = ("Mo", "Tu", "We", "Th", "Fr", "Sa", "Su")[self.days - 1]
        return f"Mo-{last_day} {self.opens:02}:00-{self.closes:02}:00"


class Category(NamedTuple):
    name: str
    sign: str
    """The last word of its places' names."""
    shares: tuple[float, float, float]
    """How common it is in each of `DISTRICTS`."""
    hours: tuple[Hours, Hours]
    """Most of its places keep the first."""
    queries: tuple[str, str]
    delivers: bool = False
    brand: str | None = None


class Outing(NamedTuple):
    """A moment of the day at which some people go somewhere."""

    hour: int
    turnout: float
    """How many go, relative to the other outings. At most 1."""
    categories: tuple[str, ...]


ALWAYS = Hours(0, 24)
EARLY = (Hours(6, 18), Hours(7, 15, 6))
MEALS = (Hours(11, 23), Hours(11, 22, 6))
SHOP = (Hours(9, 21), Hours(10, 19, 6))
LATE = (Hours(12, 24), Hours(17, 24))
LONG = (Hours(6, 23), ALWAYS)

DISTRICTS = ("residential", "business", "leisure")
HOME, WORK = "Apartments", "Office"

# A city too small for every category has the first ones.
CATEGORIES = (
    Category(HOME, "Court", (9, 1, 2), (ALWAYS, ALWAYS), ("apartments", "flats")),
    Category("Ramen", "Ramen", (1, 2, 2), MEALS, ("ramen", "noodle soup"), delivers=True, brand="Zunzuro Ramen"),
    Category("Coffee Shop", "Coffee", (2, 3, 2), EARLY, ("coffee", "espresso"), brand="Brevlo Coffee"),
    Category(WORK, "Works", (0.3, 8, 1), (Hours(7, 20, 5), Hours(6, 22, 6)), ("office", "coworking")),
    Category("Bakery", "Bakery", (2, 1, 1), EARLY, ("bakery", "fresh bread")),
    Category("Pizzeria", "Pizza", (1.5, 1, 2), MEALS, ("pizza", "margherita"), delivers=True, brand="Pomvetti Pizza"),
    Category("Sushi", "Sushi", (0.5, 2, 2), MEALS, ("sushi", "sashimi"), delivers=True),
    Category("Taqueria", "Tacos", (1, 2, 1), MEALS, ("tacos", "burrito"), delivers=True),
    Category("Grocery", "Market", (3, 0.5, 0.5), LONG, ("grocery", "vegetables"), delivers=True, brand="Yarrowmart"),
    Category("Gym", "Fitness", (1, 1.5, 0.5), LONG, ("gym", "workout")),
    Category("Juice Bar", "Juice", (0.7, 1, 1), LONG, ("juice", "smoothie")),
    Category("Bar", "Tavern", (0.7, 1, 4), LATE, ("bar", "beer")),
    Category("Cinema", "Pictures", (0.2, 0.2, 1), LATE, ("cinema", "movie")),
    Category("Ice Cream", "Creamery", (0.5, 0.3, 1.5), LATE, ("ice cream", "dessert")),
    Category("Park", "Park", (2, 0.3, 1), LONG, ("park", "picnic")),
    Category("Museum", "Museum", (0.1, 0.4, 1), SHOP, ("museum", "exhibition")),
    Category("Bookshop", "Books", (0.5, 0.5, 1), SHOP, ("books", "novels")),
)

RESTAURANTS = ("Ramen", "Pizzeria", "Sushi", "Taqueria")
WEEKDAY = (
    Outing(7, 0.45, ("Coffee Shop", "Bakery")),
    Outing(9, 0.6, (WORK,)),
    Outing(12, 0.6, RESTAURANTS),
    Outing(18, 0.6, ("Gym", "Grocery", "Cinema", "Bookshop", "Ramen")),
    Outing(20, 0.4, ("Bar", "Juice Bar", "Ice Cream", "Pizzeria", "Sushi")),
    Outing(22, 0.35, (HOME,)),
)
WEEKEND = (
    Outing(10, 0.5, ("Coffee Shop", "Bakery", "Gym")),
    Outing(13, 0.6, ("Park", "Museum", "Grocery", "Juice Bar")),
    Outing(16, 0.5, ("Bookshop", "Cinema", "Ice Cream", "Coffee Shop")),
    Outing(19, 0.6, RESTAURANTS),
    Outing(21, 0.35, ("Bar", "Ice Cream")),
    Outing(23, 0.35, (HOME,)),
)

FOLLOWS = {
    "Gym": "Juice Bar",
    "Cinema": "Ice Cream",
    "Ramen": "Bar",
    "Museum": "Bookshop",
    "Park": "Ice Cream",
    "Bookshop": "Sushi",
    "Grocery": HOME,
}
"""Where people tend to go straight after each category."""

ADJECTIVES = (
    "Amber Brisk Copper Dappled Drowsy Gilded Hidden Humble Idle Jolly Lilac Mellow Misty Nimble Ochre Patient "
    "Quiet Russet Sleepy Tawny Upturned Velvet Wandering Woolly"
)
NOUNS = (
    "Acorn Badger Barge Compass Dormouse Easel Ferret Gable Heron Inkwell Kettle Lantern Marmot Newt Otter Pebble "
    "Quince Radish Sundial Thimble Turnip Walrus Wicket Yak"
)
TREES = "Alder Aspen Birch Cedar Elder Fir Hazel Holly Juniper Larch Linden Maple Poplar Rowan Spruce Willow"
ROADS = "Street Avenue Lane Road Row Way"
ENDINGS = "bank brook combe dale field ford gate holm mead mere side wick"
