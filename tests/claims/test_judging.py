import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

from exact_ucrl.claims import real, sqrt
from exact_ucrl.claims.judging import judge, judge_floats, judge_runs
from exact_ucrl.claims.lecture import binomial


@pytest.mark.parametrize("decide", [judge, judge_floats])
class TestJudges:
    def test_no_cases_is_no_pass(self, decide):
        assert decide([], "", "").status == "undecided"

    def test_the_smallest_slack_is_reported_with_its_place(self, decide):
        finding = decide([({"n": n}, abs(n - 3), abs(n - 3) * 2 + 1) for n in range(7)], "", "")
        assert (finding.status, finding.slack, finding.where, finding.cases) == (
            "holds",
            1,
            {"n": 3},
            7,
        )

    def test_an_equality_fails_in_both_directions(self, decide):
        for left in (0, 2):
            assert decide([({}, 1, 1), ({}, left, 1)], "", "", equal=True).status == "refuted"


def test_a_tie_is_undecided_but_a_later_counterexample_still_counts():
    tie = ({}, sqrt(2) + sqrt(2), sqrt(8))
    assert judge([tie, ({}, 0, 1)], "", "").status == "undecided"
    assert judge([tie, ({}, 1, 0)], "", "").status == "refuted"


def test_a_nan_fails_and_is_located():
    cases = [({"k": 0}, 0, 1), ({"k": np.arange(3)}, np.array([0, math.nan, 0]), 1)]
    finding = judge_floats(cases, "", "")
    assert (finding.status, finding.where) == ("refuted", {"k": 1})


@pytest.mark.parametrize(
    ("failures", "runs", "status"),
    [
        (0, 20, "undecided"),
        (0, 100, "holds"),
        (5, 100, "undecided"),
        (15, 100, "refuted"),
        (9, 9, "refuted"),
    ],
)
def test_runs_decide_only_when_the_whole_interval_does(failures, runs, status):
    finding = judge_runs([k < failures for k in range(runs)], 0.05, "", {})
    assert finding.status == status
    assert finding.left == pytest.approx(stats.binomtest(failures, runs).proportion_ci(0.98).high)


@pytest.mark.parametrize("n", [1, 40, binomial.LONGEST_EXACT + 1])
def test_binomial_tails_agree_with_scipy(n):
    for threshold in (-1, 0, Fraction(n, 3), n // 2, n):
        tail = binomial.above(n, Fraction(3, 10), real(threshold))
        assert float(tail) == pytest.approx(stats.binom.sf(math.floor(threshold), n, 0.3), rel=1e-9)
