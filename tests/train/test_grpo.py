import math
import statistics
from dataclasses import replace

import numpy as np
import pytest
import torch
from tiny_llm import corpus_of, only, small_corpus, tiny_generator

from wherenext.config.compact import Compact
from wherenext.config.grpo import Grpo
from wherenext.data.contexts import Contexts
from wherenext.data.simulate import simulate
from wherenext.decode.sampling import INVALID, sample
from wherenext.decode.scoring import log_probs
from wherenext.generators.compact.generator import CompactGenerator
from wherenext.train.grpo import Learner, accuracies, advantages, objective, reinforce
from wherenext.train.rewards import accuracy, validity
from wherenext.train.supervised import latest_rows, train

ROWS = np.arange(0, 480, 10)


def compact():
    return CompactGenerator.create(small_corpus(), Compact(), seed=0)


def weights_of(generator):
    return torch.cat([weight.detach().flatten() for weight in generator.network.parameters()])


def after_grpo(**settings):
    generator = compact()
    Learner(generator, Grpo(**{"steps": 2, "prompts": 8, "learning_rate": 0.01} | settings), seed=0).run(ROWS)
    return weights_of(generator)


def test_the_right_id_earns_more_than_a_valid_one_and_an_invalid_one_nothing():
    ids, answers = np.array([7, 8, INVALID]), np.array([7, 7, 7])
    assert (accuracy(ids, answers) + validity(0.2)(ids, answers)).tolist() == [1.2, 0.2, 0]


def test_advantages_are_standard_scores_within_each_group():
    mixed = [1.2, 0.2, 0.2, 0.0]
    expected = [(reward - statistics.mean(mixed)) / statistics.stdev(mixed) for reward in mixed]
    np.testing.assert_allclose(advantages(np.array([mixed, [0.2] * 4])), [expected, [0] * 4], atol=1e-3)


def test_the_objective_is_equation_8_token_by_token():
    torch.manual_seed(0)
    new, old, reference = -torch.rand(3, 20, 4, dtype=torch.float64)
    lengths, advantage = torch.randint(1, 5, (20,)), torch.randn(20, dtype=torch.float64)
    losses = objective(new, old, reference, torch.arange(4) < lengths[:, None], advantage, Grpo(clip=0.1, kl=0.3))
    for i, loss in enumerate(losses):
        terms = []
        for t in range(lengths[i]):
            rho, back = math.exp(new[i, t] - old[i, t]), math.exp(reference[i, t] - new[i, t])
            gain = min(rho * advantage[i], min(max(rho, 0.9), 1.1) * advantage[i])
            terms.append(float(gain - 0.3 * (back - math.log(back) - 1)))
        assert loss.item() == pytest.approx(-statistics.mean(terms))


def test_the_validity_reward_teaches_an_llm_to_stay_in_the_trie():
    training = {"epochs": 3, "cooldown": 0, "learning_rate": 0.01, "held_out": 0}
    generator = tiny_generator(history=4, tasks=only(next_id=1), training=training)
    train(generator, generator.settings.training, seed=0)
    generator.requests_per_batch = 48
    contexts = Contexts.before(generator.corpus.visits, ROWS + 5)

    def invalid_rate():
        return (sample(generator, contexts, 50, np.random.default_rng(1)).ids == INVALID).mean()

    before = invalid_rate()
    settings = Grpo(steps=25, prompts=8, learning_rate=0.005, kl=0)
    Learner(generator, settings, seed=0, rewards=[validity(0.2)]).run(ROWS)
    assert invalid_rate() < before / 2


@pytest.mark.parametrize("seed", [0, 1])
def test_grpo_alone_teaches_the_compact_generator_and_its_result_stays(seed):
    city = simulate(places=40, visits=2400)
    generator = CompactGenerator.create(corpus_of(city.places, city.visits), Compact(), seed)
    start = weights_of(generator)
    outcome = reinforce(generator, Grpo(steps=20, prompts=64, learning_rate=0.001), seed)
    assert outcome.kept
    assert outcome.after[1] > outcome.before[1]
    assert not torch.equal(weights_of(generator), start)


def test_the_supervised_model_stays_when_validation_falls():
    generator = compact()
    train(generator, generator.settings.training.model_copy(update={"batch_size": 64, "epochs": 3}), seed=0)
    supervised = weights_of(generator)
    settings = Grpo(steps=8, prompts=64, learning_rate=0.02, kl=0)
    outcome = reinforce(generator, settings, seed=0, rewards=[lambda ids, answers: -accuracy(ids, answers)])
    assert not outcome.kept
    assert sorted(outcome.after) == [1, 10, 50]
    assert outcome.after[1] < outcome.before[1]
    assert torch.equal(weights_of(generator), supervised)


def test_the_held_out_rows_are_never_prompts(monkeypatch):
    prompts = []
    monkeypatch.setattr(Learner, "step", lambda _, rows: prompts.extend(rows))
    reinforce(compact(), Grpo(steps=100, held_out=40), seed=0)
    held_out = latest_rows(small_corpus().visits, 40, seed=0)
    assert len(held_out) == 40
    assert len(set(prompts)) > 400
    assert not set(prompts) & set(held_out)


def test_a_log_too_short_to_check_on_leaves_the_model_alone():
    corpus = small_corpus()
    generator = compact().over(replace(corpus, visits=corpus.visits.take(np.arange(50))))
    start = weights_of(generator)
    assert not reinforce(generator, Grpo(steps=3), seed=0).kept
    assert torch.equal(weights_of(generator), start)


def test_gradients_left_by_supervised_training_do_not_enter_the_first_step():
    generator = compact()
    generator.loss(generator.lessons(np.random.default_rng(0))[0]).backward()
    Learner(generator, Grpo(steps=2, prompts=8, learning_rate=0.01), seed=0).run(ROWS)
    assert torch.equal(weights_of(generator), after_grpo())


def test_the_reference_stays_the_supervised_model():
    generator, supervised = compact(), compact()
    supervised.network.eval()
    learner = Learner(generator, Grpo(steps=3, prompts=8, learning_rate=0.01), seed=0)
    learner.run(ROWS)
    rollout = learner.roll_out(ROWS[:4])
    places = generator.corpus.trie.first_place(rollout.samples.ids)
    expected = log_probs(supervised, rollout.contexts, rollout.samples.request, places)
    torch.testing.assert_close(rollout.reference, expected)
    assert not torch.allclose(rollout.samples.log_probs, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("common", "changed"),
    [
        ({}, {"steps": 3}),
        ({}, {"prompts": 4}),
        ({}, {"group": 4}),
        ({}, {"updates": 2}),
        ({}, {"kl": 5}),
        ({}, {"learning_rate": 0.02}),
        ({"updates": 3}, {"clip": 0.001}),
    ],
)
def test_one_seed_gives_one_result_and_each_setting_changes_it(common, changed):
    usual = after_grpo(**common)
    assert torch.equal(after_grpo(**common), usual)
    assert not torch.allclose(after_grpo(**common | changed), usual)


@pytest.mark.parametrize("suffix", [True, False])
@torch.no_grad()
def test_accuracies_are_those_of_exhaustive_scoring(suffix):
    generator = tiny_generator(small_corpus(suffix))
    generator.requests_per_batch = 20
    visits = generator.corpus.visits
    contexts = Contexts.before(visits, ROWS)
    _, distinct = np.unique(generator.corpus.trie.codes[:, : generator.corpus.levels], axis=0, return_index=True)
    requests, places = np.repeat(np.arange(48), len(distinct) + 1), [[*distinct, p] for p in visits.place[ROWS]]
    scores = log_probs(generator, contexts, requests, np.ravel(places)).sum(dim=1).view(48, -1)
    ranks = (scores[:, :-1] > scores[:, -1:]).sum(dim=1).cpu().numpy()
    assert accuracies(generator, contexts, visits.place[ROWS]) == {k: (ranks < k).mean() for k in (1, 10, 50)}
