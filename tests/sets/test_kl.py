import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse, special

import exact_ucrl as eu
from exact_ucrl.sets.kl.bracket import deficit_bounds
from exact_ucrl.sets.kl.dual import least_mean

RADII = [0, 1e-300, 1e-20, 1e-10, 1e-6, 1e-3, 0.1, 1, 20, 1e9, math.inf]


@st.composite
def cases(draw):
    """Rows with zeros and tiny masses, and values with ties, scaled and shifted."""
    states = draw(st.sampled_from([1, 2, 3, 12]))
    generator = np.random.default_rng(draw(st.integers(0, 999)))
    weights = generator.choice([0, 1e-200, 1e-9, 0.3, 0.5, 1], (2, states))
    weights[:, generator.integers(states)] += 0.01
    values = generator.integers(0, draw(st.sampled_from([1, 3, 1000])), states)
    values = values * draw(st.sampled_from([1e-9, 0.1, 1e9])) + draw(st.sampled_from([0, 1e6]))
    radius = [draw(st.sampled_from(RADII)) for _ in range(2)]
    return weights / weights.sum(axis=1, keepdims=True), radius, values


@given(cases(), st.sampled_from(["max", "min"]), st.sampled_from([np.array, sparse.csr_array]))
def test_both_methods_meet_a_narrow_bracket(case, sense, store):
    estimate, radius, values = case
    ball = eu.KLSet(store(estimate), radius)
    bracket = ball.bracket(values, sense)
    assert (bracket.lower <= bracket.upper).all()
    for method, tolerance in ("greedy", 1e-12), ("lp", 1e-7):
        value = eu.optimistic_step(ball, values, method, sense).value
        allowed = tolerance * np.ptp(values) + 4 * np.spacing(values.max())
        assert np.abs(value - [bracket.lower, bracket.upper]).max() <= allowed


@pytest.mark.parametrize("seed", range(4))
def test_the_greedy_step_is_right_to_rounding_and_an_early_stop_is_on_the_safe_side(seed):
    """Rows long enough for the vector loops, with masses and gaps of every size."""
    generator = np.random.default_rng(seed)
    for states in 2, 5, 37:
        weights = 10 ** generator.uniform(generator.choice([-1, -30]), 0, (12, states))
        values = -(10 ** generator.uniform(generator.choice([-1, -17]), 0, states))
        weights[::3, values.argmax()] = 0
        radii = 10 ** generator.uniform(-12, 1.5, 12)
        ball = eu.KLSet(weights / weights.sum(axis=1, keepdims=True), radii)
        bracket, value = ball.bracket(values), eu.optimistic_step(ball, values).value
        assert np.abs(value - [bracket.lower, bracket.upper]).max() <= 2e-15
        for row, radius, exact in zip(weights, radii, values.max() - value, strict=True):
            early, _ = least_mean(row, values.max() - values, radius, 1e-3)
            assert exact - 1e-3 <= early <= exact + 1e-15


@settings(max_examples=10)
@given(cases())
def test_tiny_masses_and_radii_keep_the_contract(case):
    assert eu.check_set(eu.KLSet(*case[:2]), values=case[2]).steps == 4


@given(cases())
def test_the_ball_lies_inside_pinskers_l1_ball(case):
    estimate, radius, values = case
    inner, outer = eu.KLSet(estimate, radius), eu.L1Set(estimate, np.sqrt(2 * np.array(radius)))
    step = eu.optimistic_step(inner, values)
    assert outer.contains(step.distribution, 1e-13).all()
    allowed = 1e-12 * np.ptp(values) + 4 * np.spacing(values.max())
    assert (step.value <= eu.optimistic_step(outer, values).value + allowed).all()


def test_the_best_state_gets_mass_that_the_estimate_does_not_give_it():
    step = eu.optimistic_step(eu.KLSet([1, 0], 0.3), [0, 1])
    assert step.distribution == pytest.approx([math.exp(-0.3), 1 - math.exp(-0.3)], abs=1e-15)
    # But only once the radius is large enough.
    near, far = (eu.optimistic_step(eu.KLSet([0.5, 0.5, 0], r), [0, 1, 2]) for r in (0.05, 0.5))
    assert near.distribution[2] == 0
    assert far.value == pytest.approx(2 - math.sqrt(2) * math.exp(-0.5), abs=1e-15)


@pytest.mark.parametrize("x", [1e-18, 0.1, 0.49, 0.51, 3, 1e9])
def test_a_poor_multiplier_widens_the_bracket_and_does_not_break_it(x):
    # Around (1/2, 1/2), the distribution (1/4, 3/4) is at divergence log(4/3)/2.
    radius = Fraction(math.log(4 / 3) / 2)
    least, most = deficit_bounds({0: 1, 1: 1}, radius, [Fraction(1), Fraction(0)], Fraction(x))
    assert least < 0.25 < most


def test_contains_judges_tiny_radii_and_the_direction_of_the_divergence():
    assert not eu.KLSet([0.5, 0.5], 0).contains([0.5 + 1e-8, 0.5 - 1e-8])
    assert eu.KLSet([0.5, 0.5], 3e-16).contains([0.5 + 1e-8, 0.5 - 1e-8])
    assert eu.KLSet([1, 0], 0.7).contains([0.5, 0.5])
    assert not eu.KLSet([1, 0], 0.69).contains([0.5, 0.5])
    assert not eu.KLSet([0.5, 0.5], 5).contains([1, 0])


def test_the_radius_from_counts_is_no_less_than_a_mixture_martingale_needs():
    """N·KL(p̂ ‖ p) ≤ log(1/δ) + log C(N + S − 1, S − 1) at all times, by Ville's inequality."""
    visits = np.array([1, 2, 10, 1e3, 1e12])
    for states in 1, 2, 6, 500:
        types = -np.log(visits + states) - special.betaln(visits + 1, states)
        needed = (math.log(states * 3 / 0.05) + types) / visits
        radius = eu.kl_radius(visits, states, 3, 0.05)
        assert (needed * (1 - 1e-12) <= radius).all() and (
            radius <= 1.5 * needed + 500 / visits
        ).all()


def test_counts_mark_unvisited_known_and_missing_rows():
    counts = np.array([[[3, 1], [0, 0]], [[5, 5], [5, 5]]])
    ball = eu.KLSet.from_counts(counts, 0.1, [[1, 1], [1, 0]], [[0, 0], [1, 0]], scale=0.5)
    assert ball.radius.tolist() == [[eu.kl_radius(4, 2, 2, 0.1) / 2, math.inf], [0, 0]]
    assert eu.optimistic_step(ball, [0, 1], sense="min").value[1].tolist() == [1, 1]


@pytest.mark.parametrize("samples", [100, 10**12])
def test_the_planners_agree(samples):
    mdp = eu.riverswim(3, horizon=4)
    ball = eu.KLSet.from_counts(eu.sample_counts(mdp, samples))
    values = eu.extended_value_iteration(ball, mdp.rewards, 4).values
    assert eu.extended_value_iteration(ball, mdp.rewards, 4, "lp").values == pytest.approx(
        values, abs=1e-6
    )
    assert values[0, 0] >= eu.backward_induction(mdp).values[0, 0]


def test_a_tiny_radius_that_exponential_cones_miss_is_solved_and_counted():
    generator = np.random.default_rng(0)
    weights = generator.random((4, 30)) * (generator.random((4, 30)) < 0.7)
    ball, values = eu.KLSet(weights / weights.sum(axis=1)[:, None], 1e-12), generator.random(30)
    step = eu.optimistic_step(ball, values, "lp")
    assert step.fallbacks > 0
    assert step.value == pytest.approx(ball.bracket(values).lower, abs=1e-7)


def test_what_a_kl_ball_cannot_do_is_refused():
    ball = eu.KLSet(np.eye(2), 0.1)
    with pytest.raises(eu.InputError, match="bracket"):
        eu.optimistic_step(ball, [0, 1], "exact")
    with pytest.raises(eu.InputError, match="HiGHS"):
        eu.optimistic_step(ball, [0, 1], "lp", solver="highs")
    with pytest.raises(eu.InputError, match="L1Set alone"):
        eu.ucbvi(ball, [[0], [1]], 2)
