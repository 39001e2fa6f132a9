"""What every generator promises, whatever it is made of."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from tiny_llm import corpus_of, only, small_corpus, tiny_model
from towns import places_at, wander

from wherenext.config.settings import Settings
from wherenext.data.contexts import Contexts
from wherenext.decode.scoring import log_probs
from wherenext.generators.choose import create_generator, load_generator
from wherenext.train.supervised import train

ROWS = np.array([0, 7, 100, 101, 300, 479])


@pytest.fixture(params=["compact", "llm"])
def settings(request):
    training = {"epochs": 1, "cooldown": 1, "learning_rate": 1e-2}
    if request.param == "compact":
        return Settings.of(compact={"width": 16, "training": training})
    llm = {"precision": "float32", "history": 4, "tune": "full", "tasks": only(next_id=1)}
    llm["training"] = training | {"epochs": 2, "cooldown": 2}
    return Settings.of(generator=tiny_model(), llm=llm)


@torch.no_grad()
def every_score(generator, rows=ROWS):
    corpus = generator.corpus
    generator.network.eval()
    requests, places = np.divmod(np.arange(len(rows) * len(corpus.places)), len(corpus.places))
    return log_probs(generator, Contexts.before(corpus.visits, rows), requests, places).sum(dim=1).view(len(rows), -1)


def test_the_places_never_hold_more_than_all_of_the_probability(settings):
    scores = every_score(create_generator(small_corpus(), settings))
    assert scores.isfinite().all()
    assert (scores.exp().sum(dim=1) <= 1 + 1e-4).all()


def test_scores_do_not_depend_on_the_batch(settings):
    generator = create_generator(small_corpus(), settings)
    alone = torch.cat([every_score(generator, ROWS[at : at + 1]) for at in range(len(ROWS))])
    torch.testing.assert_close(every_score(generator), alone, atol=1e-3, rtol=0)


def test_a_saved_generator_gives_the_same_scores(settings, tmp_path):
    generator = create_generator(small_corpus(), settings)
    train(generator, settings.training.model_copy(update={"epochs": 0.05, "cooldown": 0.05}), seed=0)
    generator.save(tmp_path / "generator")
    loaded = load_generator(tmp_path / "generator", small_corpus(), settings)
    torch.testing.assert_close(every_score(loaded), every_score(generator), atol=1e-4, rtol=0)


def test_a_score_has_a_gradient(settings):
    generator = create_generator(small_corpus(), settings)
    visits = generator.corpus.visits
    log_probs(generator, Contexts.before(visits, ROWS), np.arange(len(ROWS)), visits.place[ROWS]).sum().backward()
    gradients = [weight.grad for weight in generator.network.parameters() if weight.grad is not None]
    assert all(gradient.isfinite().all() for gradient in gradients)
    assert any(gradient.any() for gradient in gradients)


def test_a_planted_daily_round_is_learned(settings):
    places = places_at([10.0, 10.1, 10.2, 10.3, 10.4], [20.0] * 5)
    visits = wander(["p0"], count=600, users=1)
    visits = visits.set_column(1, "place_id", [[f"p{row % 24 // 6}" for row in range(len(visits))]])
    generator = create_generator(corpus_of(places, visits), settings)
    train(generator, settings.training, seed=0)
    rows = np.arange(579, 600, 6)
    assert every_score(generator, rows).argmax(dim=1).tolist() == [0, 1, 2, 3]


def test_a_generator_over_another_log_shares_the_weights(settings):
    generator = create_generator(small_corpus(), settings)
    other = generator.over(replace(small_corpus(), visits=small_corpus().visits.take(np.arange(200))))
    assert other.network is generator.network
    assert (len(other.corpus.visits), len(generator.corpus.visits)) == (200, 480)
