"""Settings of reinforcement learning after supervised training (BLCSRec, §3.3)."""

from pydantic import Field

from wherenext.config.section import Section


class Grpo(Section):
    """Group relative policy optimisation, for either generator. It is off until `steps` is set."""

    steps: int = Field(default=0, ge=0)
    """How many batches of prompts to sample and learn from."""
    prompts: int = Field(default=32, ge=1)
    """Prompts in each batch."""
    group: int = Field(default=16, ge=2)
    """Samples for each prompt: the paper's G."""
    updates: int = Field(default=1, ge=1)
    """Optimiser steps on each batch. Clipping acts from the second on."""
    learning_rate: float = Field(default=2e-5, gt=0)
    clip: float = Field(default=0.2, gt=0)
    """How far a probability ratio may leave 1 and still earn more: the paper's ε."""
    kl: float = Field(default=0.04, ge=0)
    """The weight of the divergence from the supervised model: the paper's β."""
    validity_reward: float = Field(default=0.2, ge=0)
    """What an ID earns for naming a real place. The right one earns 1 more."""
    held_out: int = Field(default=512, ge=1)
    """The most rows kept from GRPO to decide whether its result stays. Never more than a tenth of the log."""
