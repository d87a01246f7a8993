"""Time the steps over other sets than L1 balls, exact plans, and planners with no horizon."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

import exact_ucrl as eu
from verification.speed.baselines import numpy_diameter, numpy_step
from verification.speed.timing import Line, race
from verification.storm import interval_model, storm_values


def agree(ours: Any, theirs: Any) -> bool:
    return np.allclose(ours, theirs, rtol=0, atol=1e-6)


def step(confidence: Any, values: Any, method: str = "greedy") -> Any:
    return eu.optimistic_step(confidence, values, method).value


def one_row() -> Iterator[Line]:
    for states in 6, 300:
        generator = np.random.default_rng(states)
        p, v = generator.dirichlet(np.ones(states)), generator.random(states)
        ours, theirs = race(
            lambda: eu.optimistic_step(eu.L1Set(p, 0.3), v).value,
            lambda: numpy_step(p, v, 0.3) @ v,
            same=agree,
            rounds=15,
        )
        yield Line(f"one `L1Set` built, and its step, S={states}", ours, "numpy", theirs, target=1)


def beside_l1() -> Iterator[Line]:
    mdp = eu.random_mdp(260, 4)
    plan = partial(eu.extended_value_iteration, rewards=mdp.rewards, horizon=20)
    balls = eu.KLSet(mdp.transitions, 0.045), eu.L1Set(mdp.transitions, 0.3)
    ours, theirs = race(*(partial(plan, ball) for ball in balls))
    yield Line("KL plan, S=260, H=20", ours, "the L1 plan", theirs)

    mdp = eu.random_mdp(1000, 4)
    rows, counts = mdp.transitions, eu.sample_counts(mdp, 10**6)
    values = np.random.default_rng(0).random(1000)
    ball = eu.L1Set(rows, 0.3)
    for name, confidence, target in (
        ("interval step, Bernstein", eu.IntervalSet.from_counts(counts), 2.5),
        ("interval step, every state poured", eu.IntervalSet(0 * rows, rows), 2.5),
        ("L1 step on a full support", eu.L1Set(rows, 0.3, support=True), None),
        ("KL step", eu.KLSet(rows, 0.045), None),
    ):
        ours, theirs = race(
            partial(step, confidence, values), partial(step, ball, values), rounds=9
        )
        yield Line(f"{name}, S=1000", ours, "the L1 step", theirs, target=target)
    lower, upper = 0.5 * rows, 1.5 * rows
    ours, theirs = race(
        lambda: step(eu.IntervalSet(lower, upper), values),
        lambda: step(eu.L1Set(rows, 0.3), values),
    )
    yield Line("interval set built, and its step, S=1000", ours, "the same for L1", theirs)

    mdp = eu.random_sparse_mdp(20_000)
    counts = eu.sample_counts(mdp, 10**4)
    plan = partial(eu.extended_value_iteration, rewards=mdp.rewards, horizon=10)
    ball = eu.L1Set.from_counts(counts)
    for name, confidence in (
        ("Bernstein intervals", eu.IntervalSet.from_counts(counts)),
        ("a known support", eu.L1Set.from_counts(counts, support=mdp.transitions)),
    ):
        ours, theirs = race(partial(plan, confidence), partial(plan, ball), rounds=3)
        yield Line(f"sparse plan with {name}, S=20,000, H=10", ours, "the L1 plan", theirs)


def beside_cones() -> Iterator[Line]:
    generator = np.random.default_rng(0)
    for states, rows in (6, 12), (10, 40), (100, 40):
        ball = eu.KLSet(generator.dirichlet(np.ones(states), rows), 0.045)
        job = partial(step, ball, generator.random(states))
        ours, theirs = race(job, partial(job, "lp"), rounds=3, same=agree)
        yield Line(
            f"KL step, {rows} rows, S={states}", ours, "its cone program", theirs, target=0.01
        )


def without_a_horizon() -> Iterator[Line]:
    for name, mdp in ("RiverSwim", eu.riverswim()), ("S=30", eu.random_mdp(30, 4)):
        ball = eu.L1Set(mdp.transitions, 0.1)
        ours, theirs = race(
            lambda: eu.optimistic_gain(ball, mdp.rewards).gain,
            lambda: eu.gain_problem(ball, mdp.rewards).solve("HIGHS"),
            rounds=3,
            same=agree,
        )
        yield Line(f"optimistic gain, {name}", ours, "its occupancy LP", theirs)

    from quantecon.markov import DiscreteDP

    for states in 10, 1000:
        mdp = eu.random_mdp(states, 4)
        point, peer = eu.L1Set(mdp.transitions, 0), DiscreteDP(mdp.rewards, mdp.transitions, 0.95)
        ours, theirs = race(
            lambda: eu.discounted_value_iteration(point, mdp.rewards, 0.95).values,
            lambda: peer.policy_iteration().v,
            rounds=3,
            same=agree,
        )
        yield Line(f"discounted values, S={states}", ours, "quantecon's policy iteration", theirs)

    from mdptoolbox.mdp import RelativeValueIteration

    for name, mdp in ("RiverSwim", eu.riverswim()), ("S=211", eu.random_mdp(211, 3)):
        by_action = mdp.transitions.transpose(1, 0, 2).copy()

        def relative_values() -> float:
            peer = RelativeValueIteration(by_action, mdp.rewards, epsilon=1e-9)
            peer.run()
            return peer.average_reward

        ours, theirs = race(lambda: eu.optimal_gain(mdp).gain, relative_values, same=agree)
        yield Line(f"`optimal_gain`, {name}", ours, "pymdptoolbox", theirs)
        ours, theirs = race(
            lambda: eu.diameter(mdp), lambda: numpy_diameter(mdp.transitions), same=agree, rounds=1
        )
        yield Line(f"`diameter`, {name}", ours, "numpy's value iteration", theirs)


def in_rationals() -> Iterator[Line]:
    """Storm's model is loaded beforehand. Our first plan also turns the set into whole numbers."""
    for states, unit, horizon in (200, 64, 20), (501, 1000, 7), (40, 97, 150):
        model = lower, upper, rewards = interval_model(states, 0, unit)
        box, size = eu.IntervalSet(lower, upper), f"S={states}, H={horizon}"

        def plan() -> list[Any]:
            return (
                eu.extended_value_iteration(box, rewards, horizon, "exact", "min")
                .values[0]
                .tolist()
            )

        def first_plan() -> list[Any]:
            del box._exact_rows
            return plan()

        ours, first, theirs = race(
            plan, first_plan, storm_values(model, horizon, "min"), same=lambda a, b, c: a == b == c
        )
        yield Line(f"exact interval plan, {size}", ours, "Storm", theirs, target=0.5)
        yield Line(f"a set's first exact plan, {size}", first, "Storm", theirs, target=0.5)


def transport() -> Iterator[Line]:
    generator = np.random.default_rng(0)
    for states, rows in (10, 40), (60, 8):
        places = generator.random((states, 2))
        costs = np.linalg.norm(places[:, None] - places, axis=2)
        ball = eu.WassersteinSet(generator.dirichlet(np.ones(states), rows), 0.05, costs)
        job = partial(step, ball, generator.random(states))
        ours, theirs = race(job, partial(job, "lp"), rounds=3, same=agree)
        yield Line(f"Wasserstein step, {rows} rows, S={states}", ours, "its LP", theirs)
    mdp, values = eu.random_mdp(1000, 4), generator.random(1000)
    weighted = eu.WeightedL1Set(mdp.transitions, 0.3, 0.5 + generator.random(1000))
    ours, theirs = race(
        partial(step, weighted, values), partial(step, eu.L1Set(mdp.transitions, 0.3), values)
    )
    yield Line("weighted L1 step, S=1000", ours, "the L1 step", theirs)
