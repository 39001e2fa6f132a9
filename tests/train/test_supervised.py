import numpy as np
import pytest
import torch

from wherenext.config.compact import Compact
from wherenext.errors import InputError
from wherenext.generators.compact.generator import CompactGenerator
from wherenext.train import supervised
from wherenext.train.supervised import Check, has_stopped_improving, latest_rows, train


def untrained(model, **training):
    settings = Compact(width=8, leads=8, training={"epochs": 0.25, "cooldown": 0.125, "held_out": 64} | training)
    return CompactGenerator.create(model.generator.corpus, settings, seed=0), settings.training


def weights(generator):
    return torch.cat([weight.flatten() for weight in generator.network.parameters()])


@pytest.mark.parametrize("last_step", [5, 19])
def test_an_interrupted_run_resumes_to_the_same_weights(model, tmp_path, monkeypatch, last_step):
    whole, training = untrained(model)
    curve = train(whole, training, seed=0)

    take_step = supervised.Run.take_step

    def until_interrupted(run, *arguments):
        if run.step == last_step:
            raise KeyboardInterrupt
        take_step(run, *arguments)
        run._save_after = 0

    with monkeypatch.context() as patch:
        patch.setattr(supervised.Run, "take_step", until_interrupted)
        with pytest.raises(KeyboardInterrupt):
            train(untrained(model)[0], training, 0, tmp_path / "checkpoint")
    resumed = untrained(model)[0]
    assert train(resumed, training, 0, tmp_path / "checkpoint") == curve
    assert torch.equal(weights(resumed), weights(whole))


def test_the_latest_rows_are_held_out_and_never_more_than_a_tenth(model):
    visits = model.visits
    rows = latest_rows(visits, most=10_000, seed=0)
    assert len(rows) == len(visits) // 10
    assert visits.time[rows].min() >= np.delete(visits.time, rows).max()


def test_the_few_rows_held_out_of_a_large_log_are_spread_over_its_end(model, monkeypatch):
    seen = []
    monkeypatch.setattr(supervised, "held_out_loss", lambda learner, _, rows, *__: seen.append((learner, rows)) or 0)
    train(*untrained(model, held_out=10, epochs=0.02, cooldown=0), seed=0)
    (learner, rows), times = seen[0], np.sort(model.visits.time)
    assert len(rows) == 10
    assert learner.corpus.visits.time.max() <= model.visits.time[rows].min() < times[-50]


@pytest.mark.parametrize(("losses", "stops"), [([3, 2, 2.1, 2.2], True), ([3, 2, 2.1, 1.9], False), ([2, 3], False)])
def test_training_stops_after_two_checks_without_gain(losses, stops):
    assert has_stopped_improving([Check(step, 0, loss) for step, loss in enumerate(losses)]) == stops


def test_a_log_that_is_learned_within_one_pass_cools_down_as_briefly(model, monkeypatch):
    monkeypatch.setattr(supervised, "held_out_loss", lambda *_: 3.0)
    curve = train(*untrained(model, epochs=2, cooldown=2, check_every=2), seed=0)
    assert [check.step for check in curve] == [2, 4, 6, 18]


@pytest.mark.parametrize(
    "change",
    [
        {"epochs": 0.3},
        {"cooldown": 0},
        {"optimizer": "adamw"},
        {"learning_rate": 1e-3},
        {"weight_decay": 1},
        {"batch_size": 32},
        {"accumulation": 2},
        {"held_out": 0},
    ],
)
def test_each_setting_changes_the_weights(model, change):
    found = []
    for training in ({"epochs": 0.05, "cooldown": 0.05}, {"epochs": 0.05, "cooldown": 0.05} | change):
        generator, settings = untrained(model, **training)
        train(generator, settings, seed=0)
        found.append(weights(generator))
    assert not torch.equal(*found)


def test_a_run_that_diverges_says_what_to_change(model):
    with pytest.raises(InputError, match="learning_rate"):
        train(*untrained(model, learning_rate=1e12), seed=0)


def test_training_leaves_the_callers_random_numbers_alone(model):
    state = torch.get_rng_state()
    train(*untrained(model, epochs=0.02, cooldown=0.02), seed=0)
    assert torch.equal(torch.get_rng_state(), state)
