"""Settings of the LLM generator."""

from typing import Literal, Self

from pydantic import Field, model_validator

from wherenext.config.section import Section
from wherenext.config.training import Training


class Tasks(Section):
    """How many times over each supervised task is taken in one pass. A fraction takes a random part, and 0 none."""

    next_id: float = Field(default=3, ge=0)
    """A history of IDs, to the next ID."""
    id_to_text: float = Field(default=1, ge=0)
    """An ID, to its place's address, category and profile."""
    text_to_id: float = Field(default=1, ge=0)
    ids_to_text: float = Field(default=1, ge=0)
    """A history of IDs, to the next place's address and category."""
    texts_to_id: float = Field(default=1, ge=0)
    """A history of addresses and categories, to the next ID."""
    search: float = Field(default=3, ge=0)
    """A logged query and location, to the IDs that were chosen."""
    catalogue_search: float = Field(default=3, ge=0)
    """A place's own name, category or address and a location near it, to its ID."""

    @model_validator(mode="after")
    def _some_task_is_on(self) -> Self:
        if not any(self.model_dump().values()):
            raise ValueError("every task is 0; give at least one a share above 0")
        return self


class LlmTraining(Training):
    """The supervised loop's settings, with defaults for fine-tuning."""

    epochs: float = Field(default=1, gt=0)
    cooldown: float = Field(default=0.5, ge=0)
    learning_rate: float = Field(default=5e-4, gt=0)
    weight_decay: float = Field(default=0.01, ge=0)
    batch_size: int = Field(default=4, ge=1)
    held_out: int = Field(default=256, ge=0)


class Llm(Section):
    """How a language model is prompted, adapted and trained."""

    prompts: Literal["brief", "blcsrec", "pro-geo"] = "brief"
    """Ours, "brief", spends one token on a visit's time and supervises every visit of a window in one pass. The others
    are the papers' templates, with one answer for each prompt."""
    history: int = Field(default=100, ge=1)
    """The most visits in a prompt."""
    max_tokens: int = Field(default=4096, ge=64)
    """The longest sequence, unless the model's own limit is lower. The oldest whole visits make way."""
    tune: Literal["attention", "linear", "full"] = "attention"
    """LoRA on the attention layers, LoRA on every linear layer, or every weight. The added tokens always learn."""
    rank: int = Field(default=16, ge=1)
    """The rank of LoRA."""
    precision: Literal["auto", "bfloat16", "float32"] = "auto"
    """By default, bfloat16 where the hardware has it. Weights that learn are always kept in float32."""
    gradient_checkpointing: bool = False
    """Recompute activations in the supervised backward pass, to save memory."""
    beams: int = Field(default=20, ge=1)
    tasks: Tasks = Tasks()
    training: LlmTraining = LlmTraining()
