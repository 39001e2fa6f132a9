import numpy as np
import pytest
import torch
from tiny_llm import small_corpus, tiny_generator

from wherenext.config.compact import Compact
from wherenext.data.contexts import Contexts
from wherenext.decode.sampling import INVALID, replay, sample
from wherenext.decode.scoring import log_probs
from wherenext.generators.compact.generator import CompactGenerator

DRAWS = 20_000


@pytest.fixture(scope="module", params=["compact", "llm"])
def generator(request):
    if request.param == "compact":
        generator = CompactGenerator.create(small_corpus(), Compact(), seed=0)
        generator.network.eval()
        return generator
    generator = tiny_generator()
    # Without this, hardly any token of an untrained model would be part of an ID.
    logits, vocabulary = generator.network.logits, generator.vocabulary
    is_id = vocabulary.is_id(np.arange(len(vocabulary.tokenizer)))
    favour = 12.0 * torch.as_tensor(is_id, device=generator.network.device)
    generator.network.logits = lambda hidden: logits(hidden) + favour
    return generator


@pytest.fixture(scope="module")
def contexts():
    return Contexts.before(small_corpus().visits, np.array([0, 50, 301]))


@torch.no_grad()
def test_ids_and_invalid_tokens_are_drawn_as_often_as_their_probabilities_say(generator, contexts):
    leaves = generator.corpus.trie.paths[:, -1]
    requests, places = np.divmod(np.arange(3 * len(leaves)), len(leaves))
    valid = log_probs(generator, contexts, requests, places).sum(dim=1).exp().view(3, -1).cpu().numpy()
    expected = np.column_stack([valid, 1 - valid.sum(axis=1)]).clip(0)

    ids = sample(generator, contexts, DRAWS, np.random.default_rng(0)).ids.reshape(3, DRAWS)
    shares = (ids[:, :, None] == np.append(leaves, INVALID)).mean(axis=1)
    assert np.all(np.abs(shares - expected) <= 5 * np.sqrt(expected * (1 - expected) / DRAWS) + 2 / DRAWS)


@torch.no_grad()
def test_the_distinct_outcomes_of_a_request_share_all_its_probability(generator, contexts):
    samples = sample(generator, contexts.take(np.array([1])), DRAWS, np.random.default_rng(0))
    _, firsts = np.unique(samples.nodes, axis=0, return_index=True)
    assert samples.log_probs[firsts].sum(dim=1).exp().sum().item() == pytest.approx(1, abs=0.005)
    assert (samples.log_probs[~samples.drawn] == 0).all()


def test_replaying_samples_gives_their_log_probabilities_and_gradients(generator, contexts):
    samples = sample(generator, contexts, 50, np.random.default_rng(0))
    again = replay(generator, contexts, samples)
    torch.testing.assert_close(again, samples.log_probs)
    weights = [weight for weight in generator.network.parameters() if weight.requires_grad]
    first, second = (
        torch.autograd.grad(scores.sum(), weights, materialize_grads=True) for scores in (samples.log_probs, again)
    )
    torch.testing.assert_close(first, second)
    assert any(gradient.any() for gradient in first)


def test_sampling_ends_when_every_sample_has_left_the_trie(contexts):
    samples = sample(tiny_generator(), contexts, 2, np.random.default_rng(0))
    assert (samples.nodes == INVALID).all()
    assert samples.drawn.tolist() == [[True, False, False]] * 6
    assert samples.log_probs.shape == (6, 3)
