"""Settings of the compact generator."""

from typing import Literal

from pydantic import Field

from wherenext.config.section import Section
from wherenext.config.training import Training


class CompactTraining(Training):
    epochs: float = Field(default=2, gt=0)
    cooldown: float = Field(default=2, ge=0)
    optimizer: Literal["adamw", "muon"] = "muon"
    check_every: int = Field(default=250, ge=1)


class Compact(Section):
    width: int = Field(default=64, ge=8, le=1024, multiple_of=2)
    """The size of the network's hidden layers."""
    memory: int = Field(default=128, ge=0, le=1024)
    """How many of the user's latest distinct places are remembered."""
    leads: int = Field(default=128, ge=0, le=1024)
    """How many new places are shortlisted and scored one by one, or twice as many if the log holds searches."""
    training: CompactTraining = CompactTraining()
