"""IDs as text."""

from string import ascii_lowercase

import pyarrow as pa
import pyarrow.compute as pc

from wherenext.arrays import Ints


def spelled(codes: Ints) -> pa.Array:
    """Return each row of `codes` [N, levels] as text such as `<a_6><b_7><c_14><d_0>`."""
    levels = zip(ascii_lowercase, codes.T, strict=False)
    parts = [part for letter, column in levels for part in (f"<{letter}_", pa.array(column).cast(pa.string()), ">")]
    return pc.binary_join_element_wise(*parts, "")


def spell(codes: Ints) -> list[str]:
    return list(spelled(codes).to_pylist())
