"""Loading the pretrained model that a generator adapts."""

import hashlib
from pathlib import Path
from typing import Any, NamedTuple

import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from wherenext.config.llm import Llm
from wherenext.errors import InputError, ServiceError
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
    """Load a model from a folder or the Hub. Its weights must be safetensors, and none of its code is run."""
    name = str(Path(name).resolve()) if Path(name).is_dir() else name
    try:
        config = AutoConfig.from_pretrained(name, trust_remote_code=False)
        if config.model_type not in FAMILIES:
            raise InputError(
                f'"{name}" is a {config.model_type} model. The generator must be of one of these families: '
                f"{', '.join(FAMILIES)}. Try Qwen/Qwen2.5-1.5B, or HuggingFaceTB/SmolLM2-135M-Instruct without a GPU."
            )
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
        model = AutoModelForCausalLM.from_pretrained(
            name, dtype=dtype, attn_implementation=attention.NAME, use_safetensors=True, trust_remote_code=False
        )
    except InputError:
        raise
    except (OSError, ValueError) as error:
        raise ServiceError(
            f'Cannot load the language model "{name}": {str(error).splitlines()[0]}\n'
            'The generator is "compact", a name on the Hugging Face Hub, or a folder with safetensors weights.'
        ) from error
    return Base(name, model, tokenizer, fingerprint(model))


def fingerprint(model: Any) -> str:
    """Return a digest of the first values of every weight, the same in either precision."""
    samples = torch.cat([weight.detach().flatten()[:256].bfloat16() for weight in model.parameters()])
    return hashlib.sha256(samples.float().numpy().tobytes()).hexdigest()


def working_dtype(settings: Llm, device: torch.device) -> torch.dtype:
    """Return the type in which matrix products run."""
    if settings.precision != "auto":
        return torch.bfloat16 if settings.precision == "bfloat16" else torch.float32
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = any(torch.cpu.get_capabilities().get(unit) for unit in ("avx512_bf16", "amx_bf16"))
    return torch.bfloat16 if native else torch.float32
