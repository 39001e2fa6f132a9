"""IDs as text."""

from string import ascii_lowercase

from wherenext.arrays import Ints


def spell(codes: Ints) -> list[str]:
    """Return each row of `codes` [N, levels] as text such as `<a_6><b_7><c_14><d_0>`."""
    template = "".join(f"<{letter}_%d>" for letter in ascii_lowercase[: codes.shape[1]])
    return [template % row for row in zip(*codes.T.tolist(), strict=True)]
