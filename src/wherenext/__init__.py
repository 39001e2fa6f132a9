"""Local recommendation with geo-aware semantic IDs: two tables in, reachable places out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wherenext.errors import InputError, ModelError, WherenextError

if TYPE_CHECKING:
    from wherenext.data.request import Reply, Request
    from wherenext.data.simulate import simulate
    from wherenext.evaluation.compare import compare
    from wherenext.evaluation.evaluate import evaluate
    from wherenext.recommender.fitting import fit
    from wherenext.recommender.model import Recommender, load
    from wherenext.recommender.updating import update

__all__ = [
    "InputError",
    "ModelError",
    "Recommender",
    "Reply",
    "Request",
    "WherenextError",
    "compare",
    "evaluate",
    "fit",
    "load",
    "simulate",
    "update",
]

# Imported on first use, so that `wherenext --help` and the tokenizers do not wait for PyTorch.
_HOMES = {
    "Recommender": "recommender.model",
    "Reply": "data.request",
    "Request": "data.request",
    "compare": "evaluation.compare",
    "evaluate": "evaluation.evaluate",
    "fit": "recommender.fitting",
    "load": "recommender.model",
    "simulate": "data.simulate",
    "update": "recommender.updating",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
