import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import sparse

import exact_ucrl as eu
from exact_ucrl.compiled.kernels import callable_from_python
from exact_ucrl.models.environments import built_in
from exact_ucrl.planning import settle

RIVERSWIM_GAIN = Fraction(7203, 16805)


def cycle(states):
    here = np.arange(states)
    return sparse.csr_array((np.ones(states), (here, (here + 1) % states)))


@pytest.fixture
def sweeps_in_python(monkeypatch):
    """Sweep as for a large model, and compile no loop for each kind of set."""
    monkeypatch.setattr(settle, "THREADED_FROM", 0)


def sets_around(mdp, samples):
    counts = eu.sample_counts(mdp, samples)
    return {
        "l1": eu.L1Set.from_counts(counts),
        "support": eu.L1Set.from_counts(counts, support=mdp.transitions),
        "interval": eu.IntervalSet.from_counts(counts),
        "kl": eu.KLSet.from_counts(counts),
    }


def test_riverswim_has_its_known_gain_and_the_bias_proves_it():
    mdp = eu.riverswim()
    best = eu.optimal_gain(mdp)
    assert best.lower <= RIVERSWIM_GAIN <= best.upper < best.lower + 1.001e-9
    assert best.policy.tolist() == [1] * 6
    change = (mdp.rewards + mdp.transitions @ best.bias).max(axis=1) - best.bias
    assert best.lower <= change.min() and change.max() <= best.upper


@pytest.mark.parametrize("name", ["l1", "support", "interval", "kl"])
@pytest.mark.parametrize("samples", [0, 3000])
def test_the_gain_agrees_with_the_occupancy_lp(name, samples, sweeps_in_python):
    mdp = eu.riverswim(4)
    confidence = sets_around(mdp, samples)[name]
    best = eu.optimistic_gain(confidence, mdp.rewards)
    assert best.gain == pytest.approx(
        eu.gain_problem(confidence, mdp.rewards).solve("CLARABEL"), abs=1e-6
    )
    assert best.upper - best.lower < 1.001e-9


@pytest.mark.parametrize("name", ["l1", "support", "interval", "kl"])
@pytest.mark.parametrize("sense", ["max", "min"])
def test_every_method_brackets_the_same_gain(name, sense, sweeps_in_python):
    mdp = eu.random_mdp(3, 2)
    confidence = sets_around(mdp, 3000)[name]
    methods = ["greedy", "lp"] if name == "kl" else ["greedy", "lp", "exact"]
    gains = [eu.optimistic_gain(confidence, mdp.rewards, method=m, sense=sense) for m in methods]
    assert max(gain.lower for gain in gains) <= min(gain.upper for gain in gains)
    assert max(gain.upper - gain.lower for gain in gains) < 1e-6
    assert (gains[0].lower > eu.optimal_gain(mdp).upper) == (sense == "max")


def test_a_set_whose_kernel_is_plain_python_is_planned_with():
    class InPython(eu.L1Set):
        def kernel(self):
            return callable_from_python(super().kernel(), self.entries)

    mdp = eu.riverswim(3)
    found, expected = (
        eu.optimistic_gain(kind(mdp.transitions, 0.1), mdp.rewards) for kind in (InPython, eu.L1Set)
    )
    assert found.gain == expected.gain


def test_the_exact_bracket_is_in_fractions():
    rows = np.array([[Fraction(1, 3), Fraction(2, 3)], [Fraction(1, 2), Fraction(1, 2)]])
    best = eu.optimistic_gain(eu.L1Set(rows, 0), [[0], [1]], method="exact")
    assert isinstance(best.lower, Fraction) and best.lower <= Fraction(4, 7) <= best.upper


@pytest.mark.parametrize("states", [1, 2, 3, 3000])
def test_a_periodic_model_converges(states):
    best = eu.optimistic_gain(eu.L1Set(cycle(states), 0), np.eye(states, 1))
    assert best.lower <= Fraction(1, states) <= best.upper < best.lower + 1.001e-9


def test_a_model_that_mixes_very_slowly_converges():
    leak = 2.0**-27
    best = eu.optimal_gain(eu.MDP([[1 - leak, leak], [3 * leak, 1 - 3 * leak]], [[0], [1]], 1))
    assert best.lower <= 0.25 <= best.upper < best.lower + 1e-6


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e6), (0, -3)])
def test_the_gain_is_in_the_units_of_the_rewards(scale, shift):
    mdp = eu.riverswim()
    best = eu.optimistic_gain(eu.L1Set(mdp.transitions, 0), mdp.rewards * scale + shift)
    assert best.lower <= RIVERSWIM_GAIN * Fraction(scale) + Fraction(shift) <= best.upper
    assert best.upper - best.lower <= 1.001e-9 * scale + 4 * math.ulp(shift)


def test_a_missing_action_is_never_taken():
    mdp = eu.MDP([[[0, 1], [1, 0]], [[1, 0], [0, 1]]], [[-1, 9], [-3, 9]], 1, 0, [[1, 0], [1, 0]])
    best = eu.optimal_gain(mdp)
    assert best.gain == pytest.approx(-2) and best.policy.tolist() == [0, 0]


@pytest.mark.parametrize("sense", ["max", "min"])
@pytest.mark.parametrize(("high", "method"), [(1, "greedy"), (1e-3, "greedy"), (1, "lp")])
def test_a_gain_that_depends_on_the_start_is_refused(sense, high, method):
    rows = [[1, 0, 0], [0.5, 0, 0.5], [0, 0, 1]]
    confidence = eu.L1Set(rows, 0.2, support=True)
    with pytest.raises(eu.InputError, match=r"depends on the start state.* 2, and at most .* 0"):
        eu.optimistic_gain(confidence, [[0], [1], [high]], method=method, sense=sense)


def test_separate_classes_with_one_gain_are_answered():
    best = eu.optimal_gain(eu.MDP(sparse.block_diag([cycle(2), cycle(1)]), [[0], [2], [1]], 1))
    assert best.lower <= 1 <= best.upper < best.lower + 1e-8


def test_a_bracket_that_cannot_close_ends_at_the_time_limit():
    barely_joined = eu.MDP([[1, 1e-200], [1e-200, 1]], [[0], [1]], 1)
    with pytest.raises(eu.SolverError, match="did not settle"):
        eu.optimal_gain(barely_joined, time_limit=0.2)


@pytest.mark.parametrize("option", [{"gap": 0}, {"gap": math.nan}, {"time_limit": "soon"}])
def test_bad_options_are_named(option):
    with pytest.raises(eu.InputError, match=next(iter(option))):
        eu.optimal_gain(eu.riverswim(), **option)


@pytest.mark.parametrize(
    ("states", "actions", "across"), [(2, 3, None), (10, 5, 3), (15, 6, 4), (8, 3, 3), (200, 21, 4)]
)
def test_the_lower_bound_model_has_its_closed_form_gain_and_diameter(states, actions, across):
    """`across` is the longest path in the tree. A copy takes 1/δ steps to leave, and to enter."""
    mdp = built_in(f"lower-bound:states={states},actions={actions},diameter=32,gap=0.0625,seed=1")
    switch, gap = 1 / 8, 1 / 16
    best = eu.optimal_gain(mdp)
    assert best.lower <= (switch + gap) / (2 * switch + gap) <= best.upper < best.lower + 1.001e-9
    assert eu.diameter(mdp) == pytest.approx(1 / switch if across is None else 2 / switch + across)


@pytest.mark.parametrize("seed", range(3))
def test_the_diameter_is_the_best_over_all_policies(seed):
    mdp = eu.random_mdp(4, 2, seed)

    def times(target, policy):
        chain = np.delete(np.delete(mdp.transitions[range(4), policy], target, 0), target, 1)
        return np.linalg.solve(np.eye(3) - chain, np.ones(3))

    policies = list(itertools.product(range(2), repeat=4))
    least = [np.min([times(target, policy) for policy in policies], axis=0) for target in range(4)]
    assert eu.diameter(mdp) == pytest.approx(np.max(least), rel=1e-12)


@pytest.mark.parametrize("function", ["optimal_gain", "diameter"])
def test_a_set_is_not_taken_for_a_known_model(function):
    with pytest.raises(eu.InputError, match="expected an MDP"):
        getattr(eu, function)(eu.L1Set(np.eye(2), 0))


def test_diameters_of_simple_models():
    assert eu.diameter(eu.MDP([[1.0]], [[0]], 1)) == 0
    assert eu.diameter(eu.MDP(cycle(7), np.zeros((7, 1)), 1)) == pytest.approx(6)
    assert eu.diameter(built_in("trap")) == math.inf
    one_way = eu.MDP([[[1, 0], [0, 1]], [[1, 0], [1, 0]]], np.zeros((2, 2)), 1, 0, [[1, 0], [1, 1]])
    assert eu.diameter(one_way) == math.inf


def test_a_diameter_beyond_the_precision_of_floats_is_not_guessed():
    with pytest.raises(eu.SolverError, match="too long"):
        eu.diameter(eu.MDP([[1, 1e-17], [0.5, 0.5]], [[0], [0]], 1))
