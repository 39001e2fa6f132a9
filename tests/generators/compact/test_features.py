from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

from wherenext.config.compact import Compact
from wherenext.data.clock import DAY
from wherenext.data.contexts import Contexts
from wherenext.generators.compact.crowd import VISITORS, WEIGHT, Crowd
from wherenext.generators.compact.facts import Facts
from wherenext.generators.compact.features import FeatureMaker
from wherenext.generators.compact.habits import HABITS, Habit
from wherenext.generators.compact.leads import NEXT
from wherenext.topk import end_before


def features_of(corpus, rows, **settings):
    maker = FeatureMaker(corpus, Compact(**settings), Facts(30.0 * DAY, has_times=True, has_searches=True))
    contexts = Contexts.before(corpus.visits, np.array(rows))
    return maker.make(contexts, maker.clocks(contexts))


def counts(inputs):
    return np.expm1(2 * inputs) / 4


@pytest.fixture(scope="module")
def corpus(model):
    return model.generator.corpus


@pytest.fixture(scope="module", params=range(4))
def row(request, corpus):
    """A visit in the middle of the log, by a user with a history."""
    starts = corpus.visits.user_starts
    return int(starts[request.param] + starts[request.param + 1]) // 2


def test_remembered_places_and_their_counts_equal_a_plain_recount(corpus, row):
    visits = corpus.visits
    history = visits.place[visits.user_starts[visits.user[row]] : row].tolist()
    moves = list(pairwise(history))
    memory = features_of(corpus, [row]).memory
    assert memory.place.tolist() == list(dict.fromkeys(reversed(history)))
    for place, found in zip(memory.place, counts(memory.inputs), strict=True):
        decayed = sum(0.95**age for age, earlier in enumerate(reversed(history)) if earlier == place)
        assert found[Habit.VISITS] == pytest.approx(history.count(place), rel=1e-4)
        assert found[Habit.LAST_20_VISITS] == pytest.approx(decayed, rel=1e-3)
        assert found[Habit.VISITS_SINCE_LAST] == pytest.approx(history[::-1].index(place), rel=1e-4)
        assert found[Habit.AFTER_LAST] == pytest.approx(moves.count((history[-1], place)), rel=1e-4)
        assert found[Habit.BEFORE_LAST] == pytest.approx(moves.count((place, history[-1])), rel=1e-4)


def test_the_crowds_moves_are_other_peoples_earlier_ones(corpus, row):
    visits, features = corpus.visits, features_of(corpus, [row])
    counted = (
        (visits.user[1:] == visits.user[:-1])
        & (visits.user[1:] != visits.user[row])
        & (visits.time[1:] < visits.time[row])
        & (visits.place[:-1] == visits.place[row - 1])
    )
    expected = np.bincount(visits.place[1:][counted], minlength=len(corpus.places))
    np.testing.assert_allclose(counts(features.memory.inputs)[:, HABITS + NEXT], expected[features.memory.place], 1e-4)
    np.testing.assert_allclose(counts(features.leads.inputs)[:, NEXT], expected[features.leads.place], 1e-4)


def test_no_visit_sees_itself_or_anything_later(corpus, row):
    visits = corpus.visits
    is_earlier = visits.time < visits.time[row]
    rewritten = np.where(is_earlier, visits.place, np.random.default_rng(0).permutation(visits.place))
    whole_catalogue = len(corpus.places)
    before = features_of(corpus, [row], leads=whole_catalogue)
    after = features_of(replace(corpus, visits=replace(visits, place=rewritten)), [row], leads=whole_catalogue)
    np.testing.assert_array_equal(after.inputs, before.inputs)
    np.testing.assert_array_equal(after.memory.inputs, before.memory.inputs)
    _, in_after, in_before = np.intersect1d(after.leads.place, before.leads.place, return_indices=True)
    assert len(in_after) > 20
    np.testing.assert_array_equal(after.leads.inputs[in_after], before.leads.inputs[in_before])


def test_running_totals_equal_a_recount_of_the_earlier_rows(corpus, row):
    visits, crowd = corpus.visits, Crowd.of(corpus.visits, len(corpus.places))
    place = visits.place[row - 1]
    earlier = (visits.place == place) & (visits.time < visits.time[row])
    stop = end_before(crowd.ticks, *crowd.place_starts[place : place + 2], int(crowd.tick[row]))
    assert crowd.totals[stop - 1, [WEIGHT, VISITORS]].tolist() == [earlier.sum(), len(set(visits.user[earlier]))]


def test_memory_and_leads_keep_to_their_sizes_and_never_overlap(corpus, row):
    features = features_of(corpus, [row], memory=3, leads=7)
    assert (len(features.memory.place), len(features.leads.place)) == (3, 2 * 7), "this log holds searches"
    assert len({*features.memory.place, *features.leads.place}) == 17


def test_a_heavier_visit_counts_for_more(model):
    def score(weight):
        history = [{"place_id": place, "time": "2025-05-01T12:00"} for place in model.places.ids[:3]]
        history[0]["weight"] = weight
        return model.recommend(history=history, time="2025-05-02T12:00", include=model.places.ids[:1]).places[0].score

    assert score(10) > score(1)
