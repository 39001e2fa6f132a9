"""Loading the pretrained model that a generator adapts."""

from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import AutoConfig

from wherenext.config.llm import Llm
from wherenext.config.settings import COMPACT
from wherenext.describe.hub import fingerprint, load_causal_lm, load_tokenizer, loading
from wherenext.errors import InputError
from wherenext.generators.llm import attention

FAMILIES = ("llama", "mistral", "qwen2", "qwen3")
"""The architectures whose embeddings, attention and head are plain enough for `Network` to stand in for them."""


class Base(NamedTuple):
    name: str
    """A name on the Hugging Face Hub, or an absolute path."""
    model: Any
    tokenizer: Any
    fingerprint: str


def load_base(name: str, dtype: torch.dtype) -> Base:
    """Load a model from a folder or the Hub."""
    name = str(Path(name).resolve()) if Path(name).is_dir() else name
    with loading(name, COMPACT):
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        if config.model_type not in FAMILIES:
            raise InputError(
                f'"{name}" is a {config.model_type} model. The generator must be of one of these families: '
                f"{', '.join(FAMILIES)}. Try Qwen/Qwen2.5-1.5B, or HuggingFaceTB/SmolLM2-135M-Instruct without a GPU."
            )
        tokenizer = load_tokenizer(name)
        model = load_causal_lm(name, dtype=dtype, attn_implementation=attention.NAME)
    return Base(name, model, tokenizer, fingerprint(model))


def working_dtype(settings: Llm, device: torch.device) -> torch.dtype:
    """Return the type in which matrix products run."""
    if settings.precision != "auto":
        return torch.bfloat16 if settings.precision == "bfloat16" else torch.float32
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = any(torch.cpu.get_capabilities().get(unit) for unit in ("avx512_bf16", "amx_bf16"))
    return torch.bfloat16 if native else torch.float32
