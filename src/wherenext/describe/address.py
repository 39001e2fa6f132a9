"""An address as a geocoder finds it."""

from typing import NamedTuple


class Address(NamedTuple):
    """Number, street, city and state, in the order of BLCSRec §3.1.1. Any part may be empty."""

    number: str = ""
    street: str = ""
    city: str = ""
    state: str = ""
    in_language: bool = False
    """Whether the source is known to have given it in the language asked for."""

    def __str__(self) -> str:
        house = f"{self.number} {self.street}".strip() if self.street else ""
        return ", ".join(dict.fromkeys(part for part in (house, self.city, self.state) if part))
