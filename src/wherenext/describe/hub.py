"""Models that run on this machine, loaded from the Hugging Face Hub or from a folder.

Their weights must be safetensors, since a pickle can run code, and no code that comes with them is run.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from wherenext.describe.cache import key_of
from wherenext.errors import InputError, ServiceError

if TYPE_CHECKING:
    from torch.nn import Module

WEIGHTS_SAMPLED = 256


@contextmanager
def loading(name: str, alternative: str) -> Iterator[None]:
    """Turn a failure to load the model `name` into a message that offers the built-in `alternative`."""
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise ServiceError(
            f'Cannot load the model "{name}": {reason}\n'
            f'Name a Hugging Face model that can be reached, a folder with safetensors weights, or "{alternative}".'
        ) from error


def load_tokenizer(name: str, **options: Any) -> Any:
    from transformers import AutoTokenizer

    return AutoTokenizer.from_pretrained(name, trust_remote_code=False, **options)


def load_causal_lm(name: str, **options: Any) -> Any:
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(name, use_safetensors=True, trust_remote_code=False, **options)


def fingerprint(model: "Module") -> str:
    """Return a digest of a spread of the weights, the same in float32 and bfloat16. Retraining changes it."""
    flat = (weights.detach().flatten() for weights in model.parameters())
    return key_of([weights[:: len(weights) // WEIGHTS_SAMPLED + 1].bfloat16().tolist() for weights in flat]).hex()
