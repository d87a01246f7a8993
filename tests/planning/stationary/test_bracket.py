import inspect
import itertools

import numpy as np
import pytest
from scipy import sparse

import exact_ucrl as eu
from exact_ucrl.planning.stationary import bracket, drive, pool
from exact_ucrl.planning.stationary.search import new_workspace, solve
from tests.planning.stationary.soundness import awkward_set, plan, toward


def sampled(mdp, samples, seed=0):
    return mdp.confidence_set(eu.sample_counts(mdp, samples, seed))


def random_problem(states, actions, horizon, seed, samples=100):
    mdp = eu.random_mdp(states, actions, seed, horizon)
    return sampled(mdp, samples, seed), mdp.rewards, horizon


def extended(C, rewards, horizon):
    return eu.extended_value_iteration(C, rewards, horizon).values[0]


def assert_honest(best, C, rewards, horizon, start=0):
    """The model is in the set, it earns the lower end, and the ends are in order."""
    assert (C.distance(best.model) <= C.radius.ravel() + 1e-11).all()
    mdp = eu.MDP(best.model, rewards, horizon, available=C.available)
    assert eu.evaluate_policy(mdp, best.policy)[0, start] == pytest.approx(best.lower, rel=1e-13)
    assert best.lower <= best.upper <= extended(C, rewards, horizon)[start]


FORK = (sampled(eu.fork(), 300), eu.fork().rewards, 5)
TIED = random_problem(10, 3, 20, seed=63)


def chain_of_three(radius):
    """State 0 pays 1/2, state 1 pays 1 once, and state 2 nothing."""
    estimate = [[[0.5, 0.25, 0.25]], [[0, 0, 1]], [[0, 0, 1]]]
    return eu.L1Set(estimate, [[radius], [0], [0]]), [[0.5], [1], [0]], 3


@pytest.mark.parametrize(("radius", "relaxed"), [(0.5, 27 / 16), (2, 2)])
def test_the_optimum_can_lie_inside_the_set(radius, relaxed):
    # With p = (x, 1 − x, 0) the value is 3/2 + x(1 − x)/2.
    best = eu.stationary_ucrl(*chain_of_three(radius))
    assert best.closed and best.lower - 1e-12 <= 13 / 8 <= best.upper <= best.lower + 1e-6
    assert best.model[0, 0] == pytest.approx([0.5, 0.5, 0], abs=2e-3)
    assert extended(*chain_of_three(radius))[0] == relaxed


def test_the_search_escapes_a_local_optimum():
    # Staying in state 0 earns 2.1 and is a local optimum; the way through 1 and 2 earns 2.2.
    C = eu.L1Set(np.eye(4)[[0, 2, 3, 3], None], [[2], [0], [0], [0]])
    best = eu.stationary_ucrl(C, [[0.7], [0.5], [1], [0]], 3)
    assert best.closed and best.lower == pytest.approx(2.2, abs=1e-6)


def test_ucrl_and_its_relaxation_can_choose_different_actions():
    estimate = np.eye(3)[[[0, 0], [2, 2], [2, 2]]]
    problem = eu.L1Set(estimate, [[2, 0], [0, 0], [0, 0]]), [[0.5, 0.25], [1, 1], [0, 0]], 3
    best = eu.stationary_ucrl(*problem)
    assert best.closed and best.lower == pytest.approx(1.75, abs=1e-6)
    assert (best.policy[0, 0], eu.extended_value_iteration(*problem).policy[0, 0]) == (1, 0)


def test_awkward_sets_close_and_no_drawn_model_beats_the_upper_end():
    searched = 0
    for seed in range(150):
        generator = np.random.default_rng(seed)
        states, actions, horizon = generator.integers(1, [5, 4, 8])
        estimate, radius, table = awkward_set(generator, states, actions)
        C = eu.L1Set(estimate, radius, available=np.isfinite(table))
        best = eu.stationary_ucrl(C, table, horizon)
        assert best.closed
        assert_honest(best, C, table, horizon)
        for _ in range(40 if best.nodes else 0):
            vertex = toward(estimate, radius, generator.random(estimate.shape))
            model = best.model + generator.random((len(radius), 1)) ** 3 * (vertex - best.model)
            assert plan(model, table, horizon)[0][0, 0] <= best.upper + 1e-12
        searched += best.nodes > 0
    assert searched >= 10


def test_on_the_fork_every_link_is_visibly_strict():
    mdp = eu.fork()
    for seed in range(10):
        C = sampled(mdp, 300, seed)
        best = eu.stationary_ucrl(C, mdp.rewards, 5)
        relaxed = eu.extended_value_iteration(C, mdp.rewards, 5)
        assert eu.backward_induction(mdp).values[0, 0] + 0.05 < best.lower
        assert (
            best.upper + 0.05 < relaxed.values[0, 0] < eu.ucbvi(C, mdp.rewards, 5).values[0, 0] - 1
        )
        assert (best.policy != relaxed.policy).any()


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e6), (3, -50), (0, 7)])
def test_the_bracket_follows_the_scale_and_shift_of_the_rewards(scale, shift):
    C, rewards, horizon = FORK
    plain, best = eu.stationary_ucrl(*FORK), eu.stationary_ucrl(C, scale * rewards + shift, horizon)
    assert best.closed and best.upper - best.lower <= 1e-6 * scale + 1e-14 * abs(shift)
    assert best.lower - horizon * shift == pytest.approx(
        scale * plain.lower, abs=1e-6 * scale + 1e-14
    )
    assert_honest(best, C, scale * rewards + shift, horizon)


@pytest.mark.parametrize("penalty", [-1e3, -1e9, -1e200])
def test_a_forbidden_action_changes_nothing(penalty):
    C, rewards, horizon = random_problem(4, 2, 6, seed=5)
    wider = eu.L1Set(C.estimate[:, [0, 1, 0]], C.radius[:, [0, 1, 0]])
    plain = eu.stationary_ucrl(C, rewards, horizon)
    best = eu.stationary_ucrl(wider, np.c_[rewards, np.full(4, penalty)], horizon)
    assert best.closed and best.upper - best.lower <= 1e-6
    assert best.lower == pytest.approx(plain.lower, abs=1e-12)


@pytest.mark.parametrize(("radius", "value"), [(0.5, 13 / 8), (0.1, None)])
def test_a_pit_sets_the_scale_only_if_it_cannot_be_avoided(radius, value):
    # State 0 falls into state 3 with probability 0.1, which a radius of 0.2 can take away.
    estimate = [[[0.45, 0.45, 0, 0.1]], *np.eye(4)[[2, 2, 3], None]]
    C = eu.L1Set(estimate, [[radius], [0], [0], [0]])
    best = eu.stationary_ucrl(C, [[0.5], [1], [0], [-1e9]], 3)
    assert best.closed
    if value:
        assert best.lower - 1e-9 <= value <= best.upper <= best.lower + 1e-6
    else:
        assert best.upper < -1e8


@pytest.mark.parametrize("seed", range(12))
def test_plain_python_gives_the_bits_of_the_compiled_search(seed, monkeypatch):
    mdp = eu.random_mdp(3 + seed % 3, 2, horizon=5 + seed % 4, seed=seed)
    C = mdp.confidence_set(eu.sample_counts(mdp, 10 ** (2 + seed % 3), seed))
    found = []
    for is_plain in ([False], [True], [True, True, False]):
        turns = itertools.cycle(is_plain)
        monkeypatch.setattr(drive.Runner, "is_plain", lambda *call, turns=turns: next(turns))
        best = eu.stationary_ucrl(C, mdp.rewards, mdp.horizon, time_limit=None, node_limit=20)
        found.append((best.lower, best.upper, best.nodes, best.model.tolist()))
    assert found[0] == found[1] == found[2]


def test_each_start_state_has_a_model_of_its_own():
    weights = np.array([0.3, 0.7, 0])
    best = eu.stationary_ucrl(*FORK, start=weights)
    alone = [eu.stationary_ucrl(*FORK, start=state).lower for state in range(3)]
    assert best.closed and best.lower == pytest.approx(weights @ alone, abs=1e-6)
    assert list(best.starts) == [0, 1] and best.model is best.starts[1].model
    for state, one in best.starts.items():
        assert_honest(one, *FORK, start=state)


def test_nearly_tied_states_close_only_with_the_ranking(monkeypatch):
    best = eu.stationary_ucrl(*TIED, node_limit=600, time_limit=None)
    assert best.closed
    monkeypatch.setattr(drive, "_FIRST_RANKING", 10**9)
    without = eu.stationary_ucrl(*TIED, node_limit=600, time_limit=None)
    assert not without.closed and without.lower <= best.upper and best.lower <= without.upper


def test_a_node_limit_gives_honest_brackets_that_repeat():
    final = eu.stationary_ucrl(*TIED, time_limit=None)
    for limit in (0, 1, 20):
        best, again = (eu.stationary_ucrl(*TIED, node_limit=limit) for _ in range(2))
        assert not best.closed and best.nodes == limit and best.upper >= final.lower
        assert (best.lower, best.upper) == (again.lower, again.upper)
        assert_honest(best, *TIED)


def test_all_starts_share_one_time_limit(monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr(drive.Runner, "now", lambda run: next(ticks))
    best = eu.stationary_ucrl(*TIED, start=np.full(10, 0.1), time_limit=200)
    assert not best.closed and next(ticks) < 230
    assert all(one.nodes > 0 for one in best.starts.values())


def test_with_no_time_the_bracket_is_open_and_honest():
    best = eu.stationary_ucrl(*FORK, time_limit=0)
    assert not best.closed and best.nodes == 0
    assert_honest(best, *FORK)


@pytest.mark.parametrize(("slots", "closes"), [(2, False), (32, True)])
def test_a_full_pool_keeps_the_bracket_valid(monkeypatch, slots, closes):
    final = eu.stationary_ucrl(*TIED, time_limit=None)
    monkeypatch.setattr(pool, "_MOST_NODES", slots)
    best = eu.stationary_ucrl(*TIED, time_limit=None, node_limit=5000)
    assert best.closed == closes and best.upper >= final.lower


def test_a_small_sparse_set_is_searched_and_gives_a_sparse_model():
    C, rewards, horizon = FORK
    stored = eu.L1Set(sparse.csr_array(C.estimate.reshape(6, 3)), C.radius, C.available)
    best = eu.stationary_ucrl(stored, rewards, horizon)
    assert best.closed and sparse.issparse(best.model) and best.model.shape == (6, 3)
    assert best.lower == pytest.approx(eu.stationary_ucrl(*FORK).lower, abs=1e-6)


@pytest.mark.parametrize("samples", [0, 100, 10**8])
@pytest.mark.parametrize(
    "large", [eu.random_sparse_mdp(3000, 2, 3, 0, 8), eu.random_mdp(400, 2, 0, 4)]
)
def test_on_a_large_model_the_ascent_alone_reaches_the_true_optimum(large, samples):
    C, weights = sampled(large, samples), np.full(large.states, 1 / large.states)
    problem = C, large.rewards, large.horizon
    best = eu.stationary_ucrl(*problem, start=weights)
    assert best.nodes == 0 and best.lower >= weights @ eu.backward_induction(large).values[0]
    assert best.upper == pytest.approx(weights @ extended(*problem), rel=1e-13)
    assert best.model.shape == C.estimate.shape and sparse.issparse(best.model) == C.sparse
    assert best.starts[5].model is best.model
    assert_honest(best.starts[5], *problem, start=5)


def test_a_workspace_can_be_reused_and_agrees_with_the_function():
    work, answers = new_workspace(4, 2, 6, 500), []
    for seed in [*range(12), 0]:
        C, rewards, horizon = random_problem(4, 2, 6, seed)
        lower, upper, _ = inspect.unwrap(solve)(
            work, C.estimate.reshape(8, 4), C.radius.ravel(), rewards, 1, 1e-6, 500
        )
        mdp = eu.MDP(work.ascent.model.reshape(4, 2, 4), rewards, horizon)
        assert eu.evaluate_policy(mdp, work.ascent.policy)[0, 1] == pytest.approx(lower, rel=1e-13)
        assert upper - lower <= 1e-6
        assert lower == pytest.approx(eu.stationary_ucrl(C, rewards, horizon, 1).lower, abs=1e-6)
        answers.append((lower, upper))
    assert answers[0] == answers[-1]


@pytest.mark.parametrize(
    ("model", "complaint"),
    [(np.eye(3)[[1] * 6], "outside the confidence set"), (FORK[0].estimate, "does not earn")],
)
def test_a_wrong_model_is_never_returned(monkeypatch, model, complaint):
    found = drive.Found(1.0, 1.0, model.reshape(6, 3), np.zeros((5, 3), np.int64))
    monkeypatch.setattr(bracket, "search_starts", lambda *_: {0: found})
    with pytest.raises(eu.SolverError, match=complaint):
        eu.stationary_ucrl(*FORK)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *[("gap", gap) for gap in (0, -1, np.nan, np.inf, "1e-6")],
        *[("time_limit", limit) for limit in (-1, np.nan, "10")],
        *[("node_limit", limit) for limit in (-1, 2.5)],
        *[("start", start) for start in (3, -1, [0.5, 0.5], [0.5, 0.6, 0])],
    ],
)
def test_a_bad_option_is_named(name, value):
    with pytest.raises(eu.InputError, match=name):
        eu.stationary_ucrl(*FORK, **{name: value})


def test_only_l1_sets_are_taken():
    with pytest.raises(eu.InputError, match="L1Set"):
        eu.stationary_ucrl(FORK[0].estimate, *FORK[1:])
