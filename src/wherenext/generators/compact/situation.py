"""The requests and the places, in the form that the compiled loops take."""

from typing import NamedTuple

from wherenext.arrays import Bools, Floats, Ints


class Situations(NamedTuple):
    user: Ints
    clock: Ints
    """How many rows of the log, in order of time, the request may see."""
    local: Ints
    here: Floats
    """Points in space, or zeros."""
    is_located: Bools


class Atlas(NamedTuple):
    points: Floats
    fame: Floats
    """Grows with a place's visitors, and is 0 once it has closed."""
    category: Ints
