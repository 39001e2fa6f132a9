"""Settings of the supervised loop. Each generator subclasses them with its own defaults."""

from typing import Literal

from pydantic import Field

from wherenext.config.section import Section


class Training(Section):
    """A steady learning rate until the held-out rows stop improving, then a cool-down over all rows."""

    epochs: float = Field(default=6, gt=0)
    """The most passes at the steady rate."""
    cooldown: float = Field(default=1, ge=0)
    """Passes over all rows, the held-out ones too, while the rate falls to zero.

    If the steady phase stopped improving within its first pass, its steps count as a pass.
    """
    optimizer: Literal["adamw", "muon"] = "adamw"
    """Muon takes the matrices of the linear layers, and leaves the other weights to AdamW."""
    learning_rate: float = Field(default=4e-3, gt=0)
    weight_decay: float = Field(default=0.05, ge=0)
    batch_size: int = Field(default=256, ge=1)
    accumulation: int = Field(default=1, ge=1)
    """Batches whose gradients make one step."""
    held_out: int = Field(default=4096, ge=0)
    """The most rows held out to decide when to stop. Never more than a tenth of the log."""
    check_every: int = Field(default=2000, ge=1)
    """The most steps between looks at the held-out rows. Two looks without gain end the steady phase."""
