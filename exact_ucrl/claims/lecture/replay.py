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
from exact_ucrl.claims.lecture.instances import models, plan_size
from exact_ucrl.claims.lecture.runs import ANY_RUN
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
    world, kept = Simulation(mdp, seed), []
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

    @functools.cache
    def episode(k: int) -> dict[str, Any]:
        seen = kept[k - 1] if k <= episodes else {"moves": np.array(learner.counts)}
        seen = seen | {"N": seen["moves"].sum(axis=2)}
        if k > episodes:
            return seen
        confidence = mdp.confidence_set(seen["moves"], delta)
        extended = extended_value_iteration(confidence, mdp.rewards, mdp.horizon)
        optimistic, policy = np.array(extended.models), seen["π"]
        single = evaluate_policy(MDP(confidence.estimate, mdp.rewards, mdp.horizon), policy)
        return seen | {
            **{"π̃": policy, "P̃": optimistic, "ṽ": seen["V"], "vπ": evaluate_policy(mdp, policy)},
            **{
                "π_extended": extended.policy,
                "P_extended": optimistic,
                "v_extended": extended.values,
            },
            **{"π_single": policy, "P_single": confidence.estimate, "v_single": single},
            **{"π_staged": extended.policy, "P_staged": optimistic, "v_staged": extended.values},
        }

    def by_episode(name: str) -> Callable[..., Any]:
        return lambda k, *indices: np.asarray(episode(k)[name])[indices]

    optimal = backward_induction(mdp)
    tables = {"r": mdp.rewards, "P": mdp.transitions, "π*": optimal.policy, "v*": optimal.values}
    return {
        **{"S": mdp.states, "A": mdp.actions, "H": mdp.horizon, "K": episodes, "δ": delta},
        **{name: table.item for name, table in tables.items()},
        **{name: by_episode(name) for name in episode(1)},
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
def _runs(setting: Setting, agent: str) -> list[tuple[str, Values]]:
    found = []
    for name, mdp in models(setting):
        if mdp.known.any() or not mdp.available.all():
            raise Untested("the arguments are about models with every action and no known row")
        K, delta = setting.point(K=100).values()
        require_small("K·S²AH", K * plan_size(mdp.states, mdp.actions, mdp.horizon), _MOST_WORK)
        found.append((name, in_floats(replay(mdp, agent, K, float(delta), setting.seed))))
    return found


@check(ANY_RUN)
def true_in_runs(setting: Setting, proof: Callable[[], Argument], line: str) -> Finding:
    """A line that may fail with probability δ is tried only on runs whose sets held the truth."""
    argument = proof()
    agent = "ucbvi" if "plan-greedy" in argument.lines else "ucrl-extended"
    scope, points, count = f"runs of {agent}", _POINTS * setting.effort, 0
    for name, values in _runs(setting, agent):
        if (point := false_at(argument[line], values, points, setting.seed)) is not None:
            if argument[line].conditions and values.objection(
                argument["l1-coverage"].formula, argument["l1-coverage"].indices
            ):
                continue
            return Finding("refuted", RANDOM_SEARCH, scope, where={"model": name, **point})
        count += points
    return Finding("holds", RANDOM_SEARCH, scope, "floats, to 1e-09", count)
