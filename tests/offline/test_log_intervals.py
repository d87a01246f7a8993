import functools
import itertools
import math

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import rel_entr

import exact_ucrl as eu
from exact_ucrl.core.log import Outcomes
from exact_ucrl.offline import backup, values
from exact_ucrl.offline.task import Task

DELTA, SAMPLES = 0.2, 24


def chance_of_ever(fails, row, samples):
    """The probability that some prefix of the samples has counts that fail, by exact sums."""
    alive, failed = {(0,) * len(row): 1.0}, 0.0
    for _ in range(samples):
        grown = {}
        for (counts, chance), (i, p) in itertools.product(alive.items(), enumerate(row)):
            more = (*counts[:i], counts[i] + 1, *counts[i + 1 :])
            grown[more] = grown.get(more, 0) + chance * p
        alive = {counts: chance for counts, chance in grown.items() if not fails(counts)}
        failed += math.fsum(chance for counts, chance in grown.items() if counts not in alive)
    return failed


@functools.cache
def coin(counts):
    """State 0 pays 0 and leads to state 1, which pays 1, with the probability v*."""
    rows = {"s": [0, 0], "a": [0, 0], "next_s": [0, 1], "count": list(counts)}
    return Task.checked(eu.load_counts(rows, states=2, rewards=[[0], [1]]), 2, DELTA, (0, 1), 0)


def worst_chance_of_a_miss():
    interval = functools.cache(lambda n: [end.at_start for end in values.value_bounds(coin(n))])
    return max(
        chance_of_ever(
            lambda n, p=p: not interval(n)[0] <= p <= interval(n)[1], [1 - p, p], SAMPLES
        )
        for p in np.linspace(0.02, 0.98, 25)
    )


def test_the_interval_holds_at_all_times_by_exact_sums_and_a_smaller_radius_does_not(monkeypatch):
    assert 0.01 < worst_chance_of_a_miss() <= DELTA / 2  # the share of one of the two pairs

    def for_one_time(visits, states, actions, horizon, delta):
        return math.log(2 * states / delta) / np.maximum(visits, 1)

    monkeypatch.setattr(values, "kl_value_radius", for_one_time)
    assert worst_chance_of_a_miss() > DELTA / 2


@pytest.mark.parametrize("row", [(0.3, 0.3, 0.4), (0.9, 0.08, 0.02)])
def test_the_radius_for_chosen_policies_holds_the_row_by_exact_sums(row):
    def outside(counts, scale=1):
        radius = backup.row_radius(backup.one_row(np.array(counts)), 3, 1, DELTA)[0]
        return rel_entr(np.array(counts) / sum(counts), row).sum() > scale * radius

    assert 0 < chance_of_ever(outside, row, 20) <= DELTA
    assert chance_of_ever(functools.partial(outside, scale=0.3), row, 20) > DELTA


def test_an_open_outcome_gets_the_radius_of_whatever_it_was():
    zeros = np.zeros(2)
    lost = Outcomes(np.array([0, 2]), np.array([0, 2 * 50]), np.array([900, 6]), zeros, zeros)
    for rest in [6], [3, 3], [1] * 6:
        whole = backup.one_row(np.array([900, *rest]))
        assert backup.row_radius(whole, 50, 1, DELTA) <= backup.row_radius(lost, 50, 1, DELTA)


def test_two_point_rewards_never_narrow_the_bound_from_all_samples(monkeypatch):
    generator = np.random.default_rng(0)
    following = generator.integers(3, size=400)
    rewards = generator.beta(2, 5 - 2 * following)
    frame = pd.DataFrame({"s": 0, "a": 0, "next_s": following, "r": rewards})
    log = eu.load_counts(frame, states=3, actions=1)
    exact = eu.plan_from_log(log, 2, reward_range=(0, 1), start=0)
    monkeypatch.setattr(backup, "EXACT_UP_TO", 0)
    moments = eu.plan_from_log(log, 2, reward_range=(0, 1), start=0)

    radius = (math.log(2 * 3 * 2 / 0.05) + math.log(401) / 2) / 400
    for side, sign in enumerate((-1, 1)):
        later = sign * exact.optimal_values[side][1]
        outcome, top = sign * rewards + later[following], max(sign, 0) + later.max()
        dual = minimize_scalar(
            lambda x, d=top - outcome, top=top: top + x - np.exp(np.log(x + d).mean() - radius),
            bounds=(0, 50),
        )
        ends = sign * exact.optimal[side], sign * moments.optimal[side]
        assert dual.fun - 1e-9 <= ends[0] <= ends[1] < dual.fun + 0.05


@pytest.mark.parametrize(
    ("limit", "rows", "excess"), [("_EVERY_DIGIT_UP_TO", 9000, 0.002), ("EXACT_UP_TO", 90_000, 0.1)]
)
def test_the_shortcuts_of_a_large_log_only_widen_its_interval(monkeypatch, limit, rows, excess):
    drawn = np.random.default_rng(0).integers([6, 2, 6, 2], size=(rows, 4))
    frame = pd.DataFrame(drawn, columns=["s", "a", "next_s", "r"])
    frame["r"] *= frame.s % 2
    frame["terminated"], frame["truncated"] = frame.index % 200 == 0, False
    frame["next_s"] = frame.next_s.mask(frame.index % 300 == 1)
    log = eu.load_counts(frame, states=6, actions=2, resets="plain")
    assert log.unsettled.any()
    low, high = eu.plan_from_log(log, 5, reward_range=(0, 1), start=0).optimal
    monkeypatch.setattr(backup, limit, 0)
    lower, higher = eu.plan_from_log(log, 5, reward_range=(0, 1), start=0).optimal
    assert lower < low < high < higher < lower + (1 + excess) * (high - low)


def test_a_reward_that_cancels_the_next_value_costs_no_width():
    # Half of the time the reward comes now, and half of the time a step later.
    rows = [(0, 0, 1, 1), (0, 0, 2, 0), (1, 0, 1, 0), (2, 0, 1, 1)]
    frame = pd.DataFrame(rows, columns=["s", "a", "next_s", "r"]).assign(count=10**4)
    plan = eu.plan_from_log(eu.load_counts(frame, states=3), 2, reward_range=(0, 1), start=0)
    assert 0.996 < plan.optimal[0] < 1 < plan.optimal[1] < 1.004


def sampled(mdp, samples, **options):
    counts = eu.sample_counts(mdp, samples)
    frame = pd.DataFrame(np.argwhere(counts), columns=["state", "action", "next_state"])
    frame["count"] = counts[counts > 0]
    options |= {"states": mdp.states, "actions": mdp.actions, "rewards": mdp.rewards}
    return eu.load_counts(frame, **options)


def test_on_riverswim_the_interval_is_that_of_the_kl_set_with_no_s_in_its_radius():
    mdp = eu.riverswim(horizon=20)
    plan = eu.plan_from_log(log := sampled(mdp, 1000), 20, start=0)
    balls = eu.KLSet(log.counts / 1000, (math.log(2 * 12 * 19 / 0.05) + math.log(1001) / 2) / 1000)
    ends = [eu.extended_value_iteration(balls, mdp.rewards, 20, sense=s) for s in ("min", "max")]
    assert plan.optimal == pytest.approx([end.values[0, 0] for end in ends], rel=1e-9)
    assert plan.optimal[1] - plan.optimal[0] < 0.45 * (plan.upper - plan.lower)


@pytest.mark.parametrize("shape", [(5,), (6, 5), (5, 3), (6, 5, 3)])
def test_a_policy_is_bounded_at_every_step_and_state(shape):
    mdp, generator = eu.random_mdp(5, 3, seed=2, horizon=6), np.random.default_rng(0)
    if shape[-1] == 3:
        given = {"probabilities": (chances := generator.dirichlet([1] * 3, shape[:-1]))}
    else:
        given = {"policy": (actions := generator.integers(3, size=shape))}
        chances = np.eye(3)[actions]
    value, log = np.zeros(5), sampled(mdp, 20_000)
    safe = eu.policy_bounds(log, 6, **given, start=0, reward_range=(0, 1))
    fixed = eu.policy_bounds(log, 6, **given, start=0, reward_range=(0, 1), independent=True)
    for h in reversed(range(6)):
        q = mdp.rewards + mdp.transitions @ value
        value = (np.broadcast_to(chances, (6, 5, 3))[h] * q).sum(axis=1)
        for bounds in safe, fixed:
            assert (bounds.lower_values[h] <= value + 1e-12).all()
            assert (value <= bounds.upper_values[h] + 1e-12).all()
    assert (
        safe.guaranteed and safe.lower < fixed.lower < fixed.upper < safe.upper < safe.lower + 0.2
    )


def test_a_policy_fitted_to_the_log_is_covered_only_by_the_default():
    """State 0 leads anywhere at random. The policy earns only in the states that the log shows."""
    states = 4000
    seen = np.random.default_rng(0).integers(1, states, size=200)
    rewards = np.r_[[[0, 0]], np.tile([0, 1], (states - 1, 1))]
    log = eu.load_counts({"s": 0 * seen, "a": 0 * seen, "next_s": seen}, rewards=rewards)
    fitted = np.isin(np.arange(states), seen).astype(int)
    value = fitted[1:].mean()
    assert eu.policy_bounds(log, 2, fitted, start=0).lower <= value
    assert eu.policy_bounds(log, 2, fitted, start=0, independent=True).lower > 10 * value


def test_the_logged_return_keeps_episodes_that_were_cut_short():
    # Half of the episodes end at once with nothing. The others earn 1 a step, and are cut at 2.
    rows = [(0, 0, 1, 0, True, False), (0, 0, 2, 1, False, False), (2, 0, 2, 1, False, True)] * 3000
    frame = pd.DataFrame(rows, columns=["s", "a", "next_s", "r", "terminated", "truncated"])
    log = eu.load_counts(frame)
    for horizon, (low, high) in {1: (0.5, 0.5), 2: (1, 1), 6: (1, 3)}.items():
        found = eu.plan_from_log(log, horizon).logged_return
        assert low - 0.2 < found[0] < low and high < found[1] < high + 0.2
    assert eu.plan_from_log(eu.load_counts(frame.iloc[:, :4]), 2).logged_return is None


def test_results_print_and_export_themselves():
    log = eu.load_counts({"s": ["a", "b"], "a": ["x", "y"], "next_s": ["b", "a"], "r": [0, 1]})
    for result in eu.plan_from_log(log, 3), eu.policy_bounds(log, 3, {"a": "x"}):
        assert len(repr(result)) < 90 and "no guarantee" in str(result)
        assert result.to_frame().state.tolist() == ["a", "b", "(unseen)"] * 3
        assert [label.get_text() for label in result.plot().axes[0].get_yticklabels()] == ["a", "b"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "either policy or probabilities"),
        ({"policy": [0, 2]}, r"policy\[1\] is 2"),
        ({"policy": [0] * 5}, "has shape"),
        ({"policy": [1, 1]}, "action 1 in state 0, which does not have it"),
        ({"policy": {0: "up"}}, "not one of the log's actions"),
        ({"probabilities": [[0.5, 0], [0, 1]]}, r"probabilities\[0\] sums to 0.5"),
        ({"probabilities": [[1, np.nan], [0, 1]]}, "not a probability"),
    ],
)
def test_a_wrong_policy_is_bad_input(given, message):
    log = eu.load_counts({"s": [0, 1], "a": [0, 1], "next_s": [1, 0]}, available="seen")
    with pytest.raises(eu.InputError, match=message):
        eu.policy_bounds(log, 3, **given)
