"""A run of one of the library's agents, as values for the quantities of an argument."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from exact_ucrl.arguments.kernel import Argument
from exact_ucrl.arguments.lines import Line
from exact_ucrl.arguments.terms import Index
from exact_ucrl.arguments.values import FLOATS, Values
from exact_ucrl.claims.claim import Untested, check, require_small
from exact_ucrl.claims.lecture.instances import ANY_RUN, l1_set, models, plan_size
from exact_ucrl.claims.setting import Setting
from exact_ucrl.inequalities.findings import RANDOM_SEARCH, Finding
from exact_ucrl.models.mdp import MDP
from exact_ucrl.planning.extended import extended_value_iteration
from exact_ucrl.planning.known import backward_induction, evaluate_policy
from exact_ucrl.running.agent import Agent
from exact_ucrl.running.environment import Simulation

_POINTS = 200
_MOST_WORK = 2_000_000


def replay(mdp: MDP, agent: Any, episodes: int, delta: float, seed: int) -> dict[str, Any]:
    """Play, and keep the path and each plan under the names that the arguments give them.

    The optimistic models are those of extended value iteration on the agent's own counts.
    """
    learner = Agent(mdp, agent, delta=delta, seed=seed, episodes=episodes)
    world = Simulation(mdp, seed)
    kept: list[dict[str, Any]] = []
    for _ in range(episodes):
        states, actions = [world.reset()[0]], []
        for _ in range(mdp.horizon):
            actions.append(learner.act(states[-1]))
            next_state, reward, *_ = world.step(actions[-1])
            learner.observe(states[-1], actions[-1], reward, next_state)
            states.append(next_state)
        plan = (np.array(table) for table in (learner.counts, learner.policy, learner.values))
        kept.append(dict(zip(("moves", "π", "V"), plan, strict=True), state=states, action=actions))
        learner.end_episode()

    kept.append({"moves": np.array(learner.counts)})
    for seen in kept:
        seen["N"] = seen["moves"].sum(axis=2)

    @functools.cache
    def planned(k: int) -> dict[str, Any]:
        confidence, policy = l1_set(mdp, kept[k - 1]["moves"], delta), kept[k - 1]["π"]
        extended = extended_value_iteration(confidence, mdp.rewards, mdp.horizon)
        estimate, optimistic = confidence.estimate, np.array(extended.models)
        estimated = evaluate_policy(MDP(estimate, mdp.rewards, mdp.horizon), policy)
        plans = {
            "_extended": (extended.policy, optimistic, extended.values),
            "_staged": (extended.policy, optimistic, extended.values),
            "_single": (policy, estimate, estimated),
        }
        named = {
            x + end: table for end in plans for x, table in zip("πPv", plans[end], strict=True)
        }
        own = {"π̃": policy, "P̃": optimistic, "ṽ": kept[k - 1]["V"]}
        return named | own | {"vπ": evaluate_policy(mdp, policy)}

    def by_episode(name: str) -> Callable[..., Any]:
        tables = planned if name in planned(1) else lambda k: kept[k - 1]
        return lambda k, *indices: np.asarray(tables(k)[name])[indices]

    optimal = backward_induction(mdp)
    tables = {"r": mdp.rewards, "P": mdp.transitions, "π*": optimal.policy, "v*": optimal.values}
    return {
        **{"S": mdp.states, "A": mdp.actions, "H": mdp.horizon, "K": episodes, "δ": delta},
        **{name: table.item for name, table in tables.items()},
        **{name: by_episode(name) for name in kept[0] | planned(1)},
    }


def in_floats(run: dict[str, Any]) -> Values:
    """The counts are the agent's own, which is quicker than their definition."""
    return Values(run, FLOATS, looked_up=frozenset({"N", "moves"}))


def false_at(line: Line, values: Values, points: int, seed: int = 0) -> dict[str, int] | None:
    """Indices at which the line is false, among so many random ones."""
    indices, rng = sorted(line.indices, key=Index.order), np.random.default_rng(seed)
    for _ in range(points if indices else 1):
        spans = (values.span(index.first, index.last, {}) for index in indices)
        point = {index: int(rng.choice(span)) for index, span in zip(indices, spans, strict=True)}
        if not values.of(line.formula, point):
            return {index.name: value for index, value in point.items()}
    return None


@functools.lru_cache(maxsize=4)
def runs_of(setting: Setting, agent: str) -> list[tuple[str, dict[str, Any]]]:
    found = []
    for name, mdp in models(setting):
        if mdp.known.any() or not mdp.available.all():
            continue
        K, delta = setting.point(K=20 * setting.effort).values()
        require_small("K·S²AH", K * plan_size(mdp.states, mdp.actions, mdp.horizon), _MOST_WORK)
        found.append((name, replay(mdp, agent, K, float(delta), setting.seed)))
    if not found:
        raise Untested("the arguments are about models with every action and no known row")
    return found


@check(ANY_RUN)
def true_in_runs(setting: Setting, proof: Callable[[], Argument], line: str) -> Finding:
    """A line that may fail with probability δ is tried only on runs whose sets held the truth."""
    argument = proof()
    agent = "ucbvi" if "plan-greedy" in argument.lines else "ucrl-extended"
    scope, points, count = f"runs of {agent}", _POINTS * setting.effort, 0
    coverage = argument["l1-coverage"]
    for name, run in runs_of(setting, agent):
        values = in_floats(run)
        if (point := false_at(argument[line], values, points, setting.seed)) is not None:
            if argument[line].conditions and values.objection(coverage.formula, coverage.indices):
                continue
            return Finding("refuted", RANDOM_SEARCH, scope, where={"model": name, **point})
        count += points
    return Finding("holds", RANDOM_SEARCH, scope, "floats, to 1e-09", count)
