"""Models that run on this machine, loaded from the Hugging Face Hub or from a folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from wherenext.describe.cache import key_of
from wherenext.errors import ServiceError

if TYPE_CHECKING:
    from torch.nn import Module

WEIGHTS_SAMPLED = 64


@contextmanager
def loading(name: str, alternative: str) -> Iterator[None]:
    """Turn a failure to load the model `name` into a message that offers the built-in `alternative`."""
    try:
        yield
    except (OSError, ValueError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise ServiceError(
            f'Cannot load the model "{name}": {reason}\n'
            f'Name a Hugging Face model that can be reached, a folder that holds one, or "{alternative}".'
        ) from error


def fingerprint(model: "Module") -> str:
    """Return a digest of a spread of the weights, so that a model retrained under its old name gets new answers."""
    flat = (weights.detach().flatten() for weights in model.parameters())
    return key_of([weights[:: len(weights) // WEIGHTS_SAMPLED + 1].float().tolist() for weights in flat]).hex()
