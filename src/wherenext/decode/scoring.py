"""The probability of given places under a generator."""

from torch import Tensor

from wherenext.arrays import Ints
from wherenext.data.contexts import Contexts
from wherenext.generators.seam import Generator, walk


def log_probs(generator: Generator, contexts: Contexts, requests: Ints, places: Ints) -> Tensor:
    """Return, for each pair of a request and a place, the log-probability of each code of its ID [pairs, levels]."""
    return walk(generator, generator.start(contexts), len(contexts), requests, places)
