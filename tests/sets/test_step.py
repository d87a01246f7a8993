import pickle
from fractions import Fraction as F

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import exact_ucrl as eu
from exact_ucrl.sets import lp
from exact_ucrl.sets.l1.single import l1_step
from tests.awkward import RADII, awkward_rows, awkward_values

METHODS = ["greedy", "lp", "exact"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("sense", "value", "p"), [("max", 2.25, [0.25, 0.25, 0.5]), ("min", 1.25, [0.75, 0.25, 0])]
)
def test_a_step_done_by_hand(method, sense, value, p):
    step = eu.optimistic_step(eu.L1Set([0.5, 0.25, 0.25], 0.5), [1, 2, 3], method, sense)
    assert float(step.value) == pytest.approx(value, abs=1e-8)
    assert step.distribution.astype(float) == pytest.approx(p, abs=1e-8)


@pytest.mark.parametrize("solver", ["HIGHS", "CLARABEL"])
def test_the_other_solvers_match_the_rationals_on_awkward_input(solver):
    generator = np.random.default_rng(0)
    balls = eu.L1Set(awkward_rows(generator, 19, 40), np.resize(RADII, 19))
    for values in awkward_values(generator, 40):
        step = eu.optimistic_step(balls, values, "lp", solver=solver)
        exact = eu.optimistic_step(balls, values, "exact").value.astype(float)
        allowed = 1e-8 * np.ptp(values) + 4 * np.spacing(np.abs(values).max())
        assert step.solver == solver and np.abs(step.value - exact).max() <= allowed


@given(
    st.lists(st.tuples(st.integers(0, 5), st.integers(-3, 3)), min_size=1, max_size=6),
    st.integers(0, 13),
)
def test_the_exact_step_is_feasible_and_meets_the_least_dual_bound(entries, sixths):
    weights, values = zip(*[(1, 0), *entries], strict=True)
    estimate, radius = [F(w, sum(weights)) for w in weights], F(sixths, 6)
    step = eu.optimistic_step(eu.L1Set(estimate, radius), values, "exact")
    p = step.distribution
    assert min(p) >= 0 and sum(p) == 1 and sum(abs(p - estimate)) <= radius
    bounds = [
        np.maximum(values, t).astype(object) @ estimate + min(radius, 2) / F(2) * (max(values) - t)
        for t in values
    ]
    assert step.value == p @ values == min(bounds)


@pytest.mark.parametrize("sense", ["max", "min"])
def test_one_row_alone_gives_what_it_gives_among_many(sense):
    generator = np.random.default_rng(0)
    estimate, radius = awkward_rows(generator, 16, 9), np.resize(RADII, 16)
    for values in awkward_values(generator, 9):
        many = eu.optimistic_step(eu.L1Set(estimate, radius), values, sense=sense)
        for row in range(16):
            value, p = l1_step(estimate[row], radius[row], values, sense)
            assert value == pytest.approx(many.value[row], rel=1e-15, abs=1e-14 * np.ptp(values))
            assert p == pytest.approx(many.distribution[row], abs=1e-15)


def test_one_row_of_floats_is_a_set_like_any_other():
    estimate = np.array([0.5, 0.25, 0.25])
    ball = eu.L1Set(estimate, 0.5)
    estimate[:] = 1, 0, 0
    assert (ball.estimate.tolist(), ball.radius, ball.shape) == ([0.5, 0.25, 0.25], 0.5, ())
    assert eu.check_set(ball, values=[1, 3, 2]).methods == ("exact", "greedy", "lp")
    step = eu.optimistic_step(ball, np.array([1.0, 2, 3]))
    assert pickle.loads(pickle.dumps(step)).distribution.tolist() == [0.25, 0.25, 0.5]


def test_an_estimate_from_counts_is_exactly_their_ratio():
    balls = eu.L1Set.from_counts([[[1, 2]], [[10**15, 1]]], scale=0)
    assert eu.optimistic_step(balls, [1, 0], "exact").value.tolist() == [
        [F(1, 3)],
        [F(10**15, 10**15 + 1)],
    ]


def test_large_integer_values_stay_exact():
    values = np.array([2**62 + 1, 0])
    assert eu.optimistic_step(eu.L1Set([0.5, 0.5], 0), values, "exact").value == F(2**62 + 1, 2)


def test_ties_go_to_the_lowest_index():
    for estimate in ([[0, 0, 0, 1.0]], sparse.csr_array([[0, 0, 0, 1.0]])):
        p = eu.optimistic_step(eu.L1Set(estimate, 1), [0, 1, 1, 0]).distribution
        assert (p @ np.eye(4)).tolist() == [[0, 0.5, 0, 0.5]]


def test_the_step_problem_is_a_cvxpy_lp_with_the_same_optimum():
    problem = eu.step_problem(eu.L1Set([0.5, 0.25, 0.25], 0.5), [1, 2, 3])
    assert isinstance(problem, cp.Problem) and problem.is_qp()
    assert problem.objective.expr.is_affine()
    assert problem.solve(solver="HIGHS") == pytest.approx(2.25)


def test_a_sloppy_lp_answer_goes_to_a_second_solver_and_is_counted(monkeypatch):
    monkeypatch.setitem(lp.SOLVER_OPTIONS, "CLARABEL", {"max_iter": 2})
    step = eu.optimistic_step(eu.L1Set([0.5, 0.25, 0.25], 0.5), [1, 2, 3], "lp", solver="CLARABEL")
    assert (step.fallbacks, step.value) == (1, pytest.approx(2.25, abs=1e-9))


def test_an_lp_that_misses_its_dual_bound_raises(monkeypatch):
    monkeypatch.setattr(eu.L1Set, "repair", lambda self, rows, x: self.rows.take(rows))
    with pytest.raises(eu.SolverError, match="row 0: no checked optimum"):
        eu.optimistic_step(eu.L1Set([0.5, 0.25, 0.25], 0.5), [1, 2, 3], "lp")


def test_ordinary_array_types_are_accepted_and_left_alone():
    wide = np.full((2, 6), 1 / 3, dtype=np.float32)
    wide.flags.writeable = False
    values = np.arange(6)[::2]
    for method in METHODS:
        step = eu.optimistic_step(eu.L1Set(wide[:, ::2], np.float32(0.5)), values, method)
        assert step.value.astype(float) == pytest.approx([3, 3])
    assert values.tolist() == [0, 2, 4]


def test_later_changes_to_the_inputs_do_not_reach_the_result():
    estimate, values = np.array([0.5, 0.5]), np.array([0.0, 1.0])
    balls = eu.L1Set(estimate, 0.5)
    step = eu.optimistic_step(balls, values)
    estimate[:], values[:] = (1, 0), (1, 0)
    assert step.distribution.tolist() == [0.25, 0.75]
    assert balls.estimate.tolist() == [0.5, 0.5]


@pytest.mark.parametrize(
    ("estimate", "radius", "values", "message"),
    [
        ([[1, 0], [np.nan, 1]], 1, [0, 1], r"estimate\[1, 0\] is nan"),
        ([1.5, -0.5], 1, [0, 1], r"estimate\[1\] is -0.5"),
        (sparse.csr_array([[1, 0], [1.5, -0.5]]), 1, [0, 1], r"estimate\[1, 1\] is -0.5"),
        ([[1, 0], [0.5, 0.4]], 1, [0, 1], r"estimate\[1\] sums to 0.9"),
        ([0, 0], 1, [0, 1], "estimate sums to 0"),
        ([[1], [0.5, 0.5]], 1, [0, 1], "different lengths"),
        ([], 1, [], "estimate has shape"),
        ([[1, 0], [0, 1]], [1, -1], [0, 1], r"radius\[1\] is -1"),
        ([1, 0], -0.5, [0, 1], "radius is -0.5"),
        ([1, 0], np.nan, [0, 1], "radius is nan"),
        ([[1, 0], [0, 1]], [1, 1, 1], [0, 1], "radius has shape"),
        ([1, 0], 1, [0, np.inf], r"values\[1\] is inf"),
        ([1.0, 0.0], 1.0, np.array([0, np.nan]), r"values\[1\] is nan"),
        (np.array([0.5, 0.4]), 1.0, np.zeros(2), "estimate sums to 0.9"),
        (np.array([0.5, 0.5]), -1.0, np.zeros(2), "radius is -1"),
        (np.array([0.5, 0.5]), 1.0, np.array([0, np.inf]), r"values\[1\] is inf"),
        ([1, 0], 1, [0, 1, 2], "values has shape"),
        ([1, 0], 1, [0, None], r"values\[1\] is None"),
        ([1, 0], 1, [0, 1j], "real numbers"),
    ],
)
def test_bad_input_is_named(estimate, radius, values, message):
    with pytest.raises(eu.InputError, match=message):
        eu.optimistic_step(eu.L1Set(estimate, radius), values)
    with pytest.raises(eu.InputError, match=message):
        l1_step(estimate, radius, values)


@pytest.mark.parametrize(
    "option", [{"method": "fast"}, {"sense": "up"}, {"method": "lp", "solver": "X"}]
)
def test_an_unknown_option_is_refused(option):
    with pytest.raises(eu.InputError, match="not one of"):
        eu.optimistic_step(eu.L1Set([1], 0), [0], **option)
