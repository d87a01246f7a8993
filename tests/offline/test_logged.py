import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from scipy.special import rel_entr

import exact_ucrl as eu
from exact_ucrl.formats.models import lines
from exact_ucrl.sets.presets import PRESETS
from exact_ucrl.sets.widths import chernoff_bounds

COLUMNS = ["state", "action", "next_state", "reward", "count"]


def sampled(mdp, samples, seed=0):
    """A log with counts, in which each reward is a coin with the pair's mean."""
    counts = eu.sample_counts(mdp, samples, seed)
    heads = np.random.default_rng(seed).binomial(counts, mdp.rewards[..., None])
    rows = [
        (*place, reward, times[place])
        for reward, times in ((1, heads), (0, counts - heads))
        for place in zip(*np.nonzero(times), strict=True)
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def support_for(kind, mdp):
    return (
        pd.DataFrame(np.argwhere(mdp.transitions), columns=COLUMNS[:3])
        if kind == "support"
        else None
    )


@pytest.mark.parametrize(("kind", "samples"), list(itertools.product(PRESETS, [300, 10**4, 10**7])))
def test_the_interval_holds_the_optimum_and_the_pessimistic_policy_earns_its_bound(kind, samples):
    mdp = eu.random_mdp(5, 3, seed=1, horizon=8)
    log = eu.load_counts(sampled(mdp, samples), states=5, actions=3, support=support_for(kind, mdp))
    plan = eu.plan_from_log(log, 8, reward_range=(0, 1), start=0, confidence=kind)
    earned = eu.evaluate_policy(mdp, plan.pessimistic.policy)
    assert (plan.pessimistic.values <= earned).all()
    assert (eu.backward_induction(mdp).values <= plan.optimistic.values).all()
    assert plan.costs.sum() >= plan.upper - plan.lower - 1e-12
    low, high = plan.optimal_values
    assert (low <= (best := eu.backward_induction(mdp).values)).all() and (best <= high).all()
    assert plan.optimal_costs.sum() >= plan.optimal[1] - plan.optimal[0] - 1e-9
    assert plan.guaranteed and plan.lower < plan.optimal[0] < plan.optimal[1] < plan.upper
    assert samples < 10**7 or plan.share < 0.01


def test_the_visits_that_are_said_to_give_a_tenth_do():
    mdp = eu.riverswim(horizon=20)
    scarce = eu.plan_from_log(eu.load_counts(sampled(mdp, 5)), 20, start=0)
    assert scarce.share > 0.8 and scarce.informative_pairs == 0
    plan = eu.plan_from_log(eu.load_counts(sampled(mdp, scarce.tenth_visits)), 20, start=0)
    assert plan.lower < 3.3972639591508393 < plan.ucrl.upper <= plan.upper <= plan.ucbvi
    assert plan.upper - plan.lower < 2 and plan.doubts == ("states", "actions", "reward_range")


def test_a_pair_takes_185_visits_to_be_informative_among_500_states():
    frame = pd.DataFrame([(0, 0, 0, 1, 185), (0, 1, 0, 1, 184)], columns=COLUMNS)
    plan = eu.plan_from_log(eu.load_counts(frame, states=500, actions=6), 3, time_limit=0)
    assert (plan.informative_visits, plan.informative_pairs, plan.pairs) == (185, 1, 3000)


def test_the_unseen_state_pays_the_ends_of_a_range_that_holds_zero_and_one():
    log = eu.load_counts(pd.DataFrame([(0, 0, 0, 0, 1000)], columns=COLUMNS))
    plan = eu.plan_from_log(log, 4)
    assert (plan.pessimistic.values[0, 1], plan.optimistic.values[0, 1]) == (0, 4)
    plan = eu.plan_from_log(log, 4, reward_range=(-3, 2))
    assert (plan.pessimistic.values[0, 1], plan.optimistic.values[0, 1]) == (-12, 8)
    assert plan.lower < 0 < plan.upper and plan.doubts == ("states", "actions", "start")


@pytest.mark.parametrize("reward", [-5, 5])
def test_nothing_is_earned_after_the_end_even_if_the_range_lacks_zero(reward):
    frame = pd.DataFrame([(0, 0, 0, reward, 10**12)], columns=COLUMNS).assign(terminated=True)
    plan = eu.plan_from_log(eu.load_counts(frame), 9, reward_range=(reward - 1, reward + 1))
    assert plan.trivial[0] <= plan.lower <= reward <= plan.upper <= plan.trivial[1]
    assert plan.upper - plan.lower < 0.01


def test_the_costliest_pair_is_the_uncertain_one_that_can_be_reached():
    rows = [(0, 0, 1, 0, 10**9), (1, 0, 1, 0, 50), (2, 0, 2, 0, 1)]
    plan = eu.plan_from_log(eu.load_counts(pd.DataFrame(rows, columns=COLUMNS), states=3), 5)
    assert plan.costliest() == [(1, 0), (0, 0)]
    assert plan.costs.sum() == pytest.approx(plan.upper - plan.lower)


def test_the_pessimistic_policy_prefers_an_action_that_was_seen():
    log = eu.load_counts(pd.DataFrame([(0, 2, 0, 0, 1)], columns=COLUMNS), actions=4)
    assert eu.plan_from_log(log, 3).pessimistic.policy.tolist() == [[2, 0]] * 3


def test_known_rewards_spend_nothing_of_delta():
    mdp = eu.riverswim(horizon=5)
    log = eu.load_counts(sampled(mdp, 1000), states=6, rewards=mdp.rewards)
    confidence = mdp.confidence_set(eu.sample_counts(mdp, 1000), 0.1)
    expected = eu.extended_value_iteration(confidence, mdp.rewards, 5).values
    assert np.array_equal(eu.plan_from_log(log, 5, 0.1).optimistic.values, expected)


@pytest.mark.parametrize("kind", PRESETS)
def test_sparse_counts_give_the_same_plan(kind, monkeypatch):
    frame = sampled(eu.riverswim(), 3000).iloc[2:].assign(terminated=lambda f: f.next_state == 5)
    support = support_for(kind, eu.riverswim())
    dense = eu.plan_from_log(eu.load_counts(frame, support=support), 6, confidence=kind)
    monkeypatch.setattr(lines, "_DENSE_ENTRIES", 0)
    plan = eu.plan_from_log(eu.load_counts(frame, support=support), 6, confidence=kind)
    assert sp.issparse(plan.log.counts) and not sp.issparse(dense.log.counts)
    for side in "optimistic", "pessimistic":
        assert np.allclose(getattr(plan, side).q, getattr(dense, side).q, rtol=0, atol=1e-9)


def test_the_closed_form_rules_out_only_means_that_chernoff_does():
    p, q = np.meshgrid(np.linspace(0, 1, 101), np.linspace(0.001, 0.999, 500))
    divergence = rel_entr(p, q) + rel_entr(1 - p, 1 - q)
    lower, upper = chernoff_bounds(p, np.maximum(divergence, 0))
    assert (lower <= q + 1e-7).all() and (q <= upper + 1e-7).all()
    assert chernoff_bounds(0.0, 1e-4) == pytest.approx((0, 2e-4))


def test_intervals_say_something_where_the_l1_ball_is_the_whole_simplex():
    log = eu.load_counts(pd.DataFrame([(0, 0, 0, 1, 1000)], columns=COLUMNS), states=5000)
    lower = {
        k: eu.plan_from_log(log, 5, confidence=k).lower for k in ("l1", "bernstein", "chernoff")
    }
    assert lower["l1"] < 1 and 3 < lower["bernstein"] < lower["chernoff"] < 5


def test_a_support_restricts_the_pairs_that_it_lists_and_no_others():
    frame = pd.DataFrame([(0, 0, 0, 1, 1), (1, 0, 0, 0, 1)], columns=COLUMNS)
    log = eu.load_counts(frame, states=2, rewards=[[1], [0]], support=frame[:1])
    assert eu.plan_from_log(log, 5).pessimistic.values[0].tolist() == [5, 0]
    with pytest.raises(eu.InputError, match=r"row 0: .*the support allows"):
        eu.load_counts(frame, support=frame.assign(next_state=1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"horizon": 10**12}, "GiB"),
        ({"horizon": 0}, "horizon"),
        ({"delta": 1}, "delta"),
        ({"start": 7}, "start is '7'"),
        ({"reward_range": (0, 1)}, "outside reward_range"),
        ({"confidence": "support"}, "--support"),
        ({"confidence": "l2"}, "not one of l1"),
    ],
)
def test_a_wrong_option_is_bad_input(options, message):
    log = eu.load_counts(pd.DataFrame([(0, 0, 0, 2, 1)], columns=COLUMNS))
    with pytest.raises(eu.InputError, match=message):
        eu.plan_from_log(log, **{"horizon": 3, **options})
