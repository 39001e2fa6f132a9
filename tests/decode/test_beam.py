import numpy as np
import pytest
import torch

from wherenext.data.contexts import Contexts
from wherenext.decode.eligible import EVERYWHERE, Eligible, Leaves, Selection
from wherenext.decode.ranking import strongest
from wherenext.decode.scoring import log_probs

REQUESTS = 12


@pytest.fixture(scope="module")
def contexts(model):
    return Contexts.before(model.visits, np.linspace(0, len(model.visits) - 1, REQUESTS).astype(int))


@pytest.fixture(scope="module")
def exhaustive(model, contexts):
    """Every place's log-probability [requests, places], with no search and no filter."""
    requests, places = np.divmod(np.arange(REQUESTS * len(model.places)), len(model.places))
    with torch.no_grad():
        return log_probs(model.generator, contexts, requests, places).sum(dim=1).numpy().reshape(REQUESTS, -1)


def rank(model, contexts, selections, k, beams=None, leaves=None):
    ranking = model.rank(contexts, Eligible(leaves or model.leaves, selections), np.full(len(contexts), k), beams)
    np.testing.assert_array_equal(ranking.request, np.sort(ranking.request))
    return [
        (ranking.place[ranking.request == row], ranking.log_score[ranking.request == row]) for row in range(REQUESTS)
    ]


def test_the_places_share_all_of_the_probability(exhaustive):
    np.testing.assert_allclose(np.exp(exhaustive).sum(axis=1), 1, rtol=1e-9)


def test_a_wide_beam_equals_exhaustive_scoring(model, contexts, exhaustive):
    for scores, (places, found) in zip(
        exhaustive, rank(model, contexts, [EVERYWHERE] * REQUESTS, 10, 200), strict=True
    ):
        np.testing.assert_allclose(found, np.sort(scores)[::-1][:10], atol=1e-9)
        np.testing.assert_allclose(found, scores[places], atol=1e-9)


def test_three_eligible_places_and_twenty_beams_give_exactly_those_three(model, contexts):
    three = Selection(np.array([5, 90, 170]), inverted=False)
    assert all(sorted(places) == [5, 90, 170] for places, _ in rank(model, contexts, [three] * REQUESTS, 10, 20))


def test_ten_weak_places_are_found_when_all_the_strong_ones_are_barred(model, contexts, exhaustive):
    order = np.argsort(exhaustive, axis=1)
    found = rank(model, contexts, [Selection(row[10:], inverted=True) for row in order], 10, 2)
    assert [sorted(places) for places, _ in found] == [sorted(row[:10]) for row in order]


@pytest.mark.parametrize("seed", range(6))
def test_any_filter_gives_the_right_number_of_open_allowed_places_with_unchanged_scores(
    model, contexts, exhaustive, seed
):
    rng = np.random.default_rng(seed)
    count, k = len(model.places), int(rng.integers(1, 15))
    closed = rng.random(count) < 0.2
    sizes = rng.choice([0, 1, 4, 30, 150, count], REQUESTS)
    selections = [Selection(rng.permutation(count)[:size], bool(rng.integers(2))) for size in sizes]
    found = rank(model, contexts, selections, k, beams=1, leaves=Leaves(model.catalogue.trie, closed))
    for selection, scores, (places, found_scores) in zip(selections, exhaustive, found, strict=True):
        allowed = (np.isin(np.arange(count), selection.places) != selection.inverted) & ~closed
        assert len(set(places)) == len(places) == min(k, allowed.sum())
        assert allowed[places].all()
        np.testing.assert_allclose(found_scores, scores[places], atol=1e-9)
        assert (np.diff(found_scores) <= 0).all()


@pytest.mark.parametrize("seed", range(10))
def test_pruning_keeps_what_a_stable_sort_keeps_and_heeds_the_floor_only_with_enough_places_above_it(seed):
    rng = np.random.default_rng(seed)
    request, widths, k = np.sort(rng.integers(6, size=200)), rng.integers(1, 40, size=6), rng.integers(1, 20, size=6)
    scores, places, floor = rng.integers(8, size=200).astype(float), rng.integers(3, size=200), 8 * rng.random(6)
    expected = []
    for row, width in enumerate(widths):
        own = np.flatnonzero((request == row) & (places > 0))
        above = own[scores[own] >= floor[row]]
        expected += sorted(above if places[above].sum() >= k[row] else own, key=lambda index: -scores[index])[:width]
    assert list(strongest(request, scores, places, floor, k, widths)) == sorted(expected)


@pytest.mark.parametrize("k", [1, 10, 40])
def test_k_places_reach_the_floor_which_spares_most_beams(model, contexts, exhaustive, k):
    with torch.no_grad():
        floor = model.generator.floor(model.generator.start(contexts), np.full(REQUESTS, k))
    kth_best = np.exp(np.sort(exhaustive, axis=1)[:, -k])
    assert (floor <= kth_best * (1 + 1e-9)).all()
    assert np.median(floor / kth_best) > 0.3
