import math

import cvxpy as cp
import numpy as np
import pytest

import exact_ucrl as eu
from exact_ucrl.sets.convex import user_set as convex

ESTIMATE, VALUES = np.array([0.3, 0.4, 0.2, 0.1]), np.array([3.0, -1, 0, 2])


def l1(p, centre, radius):
    return [cp.norm1(p - centre) <= radius]


def l2(p, centre, radius):
    return [cp.norm(p - centre) <= radius]


def l2_as_a_matrix(p, centre, radius):
    column = cp.reshape(p - centre, (4, 1), order="C")
    return [cp.bmat([[radius * np.eye(4), column], [column.T, radius * np.eye(1)]]) >> 0]


def l2_by_power_cones(p, centre, radius):
    squares = cp.Variable(4)
    return [cp.PowCone3D(squares, np.ones(4), p - centre, 0.5), cp.sum(squares) == radius**2]


@pytest.mark.parametrize("constraints", [l2, l2_as_a_matrix, l2_by_power_cones])
@pytest.mark.parametrize(("sense", "sign"), [("max", 1), ("min", -1)])
def test_a_euclidean_ball_has_its_closed_form(constraints, sense, sign):
    step = eu.optimistic_step(eu.ConvexSet(constraints, ESTIMATE, 0.05), VALUES, "lp", sense)
    expected = ESTIMATE @ VALUES + sign * 0.05 * math.sqrt(10)
    assert step.value == pytest.approx(expected, abs=4e-7)


def test_a_kl_ball_written_by_hand_is_the_built_in_one():
    ball = eu.ConvexSet(lambda p, centre: cp.sum(cp.rel_entr(centre, p)) <= 0.2, ESTIMATE)
    expected = eu.optimistic_step(eu.KLSet(ESTIMATE, 0.2), VALUES).value
    assert eu.optimistic_step(ball, VALUES, "lp").value == pytest.approx(expected, abs=4e-7)


def test_an_l1_ball_written_by_hand_is_the_built_in_one_in_every_planner():
    mdp = eu.riverswim(3)
    marks = {"available": [[1, 1], [0, 1], [1, 1]], "known": [[1, 0], [0, 0], [0, 0]]}
    radius = np.linspace(0.1, 0.4, 6).reshape(3, 2)
    ours = eu.L1Set(mdp.transitions, radius, **marks)
    theirs = eu.ConvexSet(l1, mdp.transitions, radius, **marks)
    value = eu.extended_value_iteration(ours, mdp.rewards, 3).values
    assert eu.extended_value_iteration(theirs, mdp.rewards, 3, "lp").values == pytest.approx(value)
    assert eu.occupancy_problem(theirs, mdp.rewards, 3).solve() == pytest.approx(value[0, 0])
    gain = pytest.approx(eu.optimistic_gain(ours, mdp.rewards).gain, abs=1e-6)
    assert eu.optimistic_gain(theirs, mdp.rewards, method="lp").gain == gain
    assert eu.gain_problem(theirs, mdp.rewards).solve() == gain
    plan = eu.discounted_value_iteration(theirs, mdp.rewards, 0.9, method="lp", sense="min")
    expected = eu.discounted_value_iteration(ours, mdp.rewards, 0.9, sense="min").values
    assert np.abs(plan.values - expected).max() <= plan.error < 1e-4


@pytest.mark.parametrize("unit", [1e-15, 1e-9, 1e9])
def test_the_units_of_a_constraint_do_not_matter(unit):
    ball = eu.ConvexSet(lambda p, centre: unit * cp.norm(p - centre) <= unit * 0.05, ESTIMATE)
    expected = ESTIMATE @ VALUES + 0.05 * math.sqrt(10)
    assert eu.optimistic_step(ball, VALUES, "lp").value == pytest.approx(expected, abs=4e-7)
    assert not ball.contains([1, 0, 0, 0])


@pytest.mark.parametrize(("power", "radius"), [(2, 1e-2), (2, 1e-5), (4, 1e-2), (4, 1e-3)])
def test_a_set_that_the_solvers_cannot_resolve_gets_no_wrong_answer(power, radius):
    box = eu.ConvexSet(lambda p, centre: (p - centre) ** power <= radius**power, [0.3, 0.45, 0.25])
    try:
        value = eu.optimistic_step(box, [0, 1, 3], "lp").value
    except eu.SolverError:
        assert radius**power < 1e-7
    else:
        assert value == pytest.approx(1.2 + 3 * radius, abs=3e-7)


def test_contains_measures_the_distance_to_the_set():
    ball = eu.ConvexSet(l1, [[0.5, 0.5]] * 3, 0.2)
    assert ball.contains([[0.6, 0.4], [0.6001, 0.3999], [np.nan, 1]]).tolist() == [1, 0, 0]


def test_contains_needs_no_gradient():
    box = eu.ConvexSet(lambda p, centre: cp.norm(p - centre, "inf") <= 0.1, [0.5, 0.5])
    assert box.contains([0.6 + 1e-9, 0.4 - 1e-9])


def test_contains_sees_a_miss_that_is_below_the_solvers_tolerance():
    box = eu.ConvexSet(lambda p, centre: (p - centre) ** 4 <= 1e-12, [[0.5, 0.5]] * 2)
    assert box.contains([[0.50099, 0.49901], [0.50101, 0.49899]]).tolist() == [True, False]


@pytest.mark.parametrize("wrong", [[0.5, 0.5], [0.3, 0.7]], ids=["poor", "outside"])
def test_a_wrong_answer_from_the_solver_is_not_returned(monkeypatch, wrong):
    def solve(problem, solver, solve=convex.solve):
        solve(problem, solver)
        problem.objective.variables()[0].value = np.array(wrong)
        return True

    monkeypatch.setattr(convex, "solve", solve)
    with pytest.raises(eu.SolverError):
        eu.optimistic_step(eu.ConvexSet(l2, [0.5, 0.5], 0.1), [0, 1], "lp")


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        (lambda p, centre: [cp.norm(p - centre) >= 0.1], "not convex"),
        (lambda p, centre: [p == cp.Variable(4, boolean=True)], "not convex"),
        (lambda p, centre: [True], "not a cvxpy constraint"),
        (lambda p, centre: None, "not a cvxpy constraint"),
        (lambda p, centre: [p >= 0.3], "empty"),
        (ESTIMATE, "must be a function"),
    ],
)
def test_bad_constraints_are_named(constraints, message):
    with pytest.raises(eu.InputError, match=message):
        eu.optimistic_step(eu.ConvexSet(constraints, ESTIMATE), VALUES, "lp")


@pytest.mark.parametrize("method", ["greedy", "exact"])
def test_the_other_methods_point_to_the_lp(method):
    with pytest.raises(eu.InputError, match="use method='lp'"):
        eu.optimistic_step(eu.ConvexSet(l2, ESTIMATE, 0.1), VALUES, method)
