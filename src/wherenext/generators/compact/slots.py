"""A small hash table for compiled loops. It numbers the places met in one request, whatever the catalogue's size."""

from wherenext.arrays import Ints, compiled

TABLE = 1 << 13
"""The bounded scans of one request, with the largest memory, meet fewer places than this."""


@compiled
def slot_of(table: Ints, keys: Ints, key: int, may_add: bool) -> int:
    """Return the position of `key` in `keys`, adding it if allowed. The last item of `keys` is their count.

    An empty `table` is all −1. A key that is absent and may not be added gets the spare position `TABLE - 1`.
    """
    cell = (key * 40503) & (TABLE - 1)
    while table[cell] >= 0:
        if keys[table[cell]] == key:
            return int(table[cell])
        cell = (cell + 1) & (TABLE - 1)
    if not may_add:
        return TABLE - 1
    table[cell] = keys[-1]
    keys[keys[-1]] = key
    keys[-1] += 1
    return int(table[cell])
