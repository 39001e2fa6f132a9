import numpy as np
import pytest
from scipy.stats import binomtest

from wherenext.evaluation.significance import holm, paired_p_value


@pytest.mark.parametrize(("wins", "losses"), [(30, 15), (10, 12), (2, 14)])
def test_on_single_hits_it_is_mcnemar_s_exact_test(wins, losses):
    differences = np.repeat([1.0, -1, 0], [wins, losses, 500])
    expected = binomtest(wins, wins + losses).pvalue
    assert paired_p_value(differences, np.arange(len(differences))) == pytest.approx(expected, rel=0.25)


def test_many_wins_with_one_user_prove_nothing_and_neither_does_no_difference():
    assert paired_p_value(np.ones(100), np.zeros(100, int)) == 1
    assert paired_p_value(np.zeros(100), np.arange(100)) == 1
    assert paired_p_value(np.ones(100), np.arange(100)) < 0.001


def test_holm_s_adjustment_on_a_case_worked_by_hand():
    assert holm(np.array([0.04, 0.01, 0.03, 0.9])) == pytest.approx([0.09, 0.04, 0.09, 0.9])
