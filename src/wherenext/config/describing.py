"""Settings of the text that stands for each place."""

from wherenext.config.section import Section


class Describing(Section):
    """Where addresses come from, and who writes the profiles."""

    addresses: bool = True
    """Whether a place's text holds its address."""
    profiles: bool = True
    """Whether a place's text holds a profile of its visitors."""
