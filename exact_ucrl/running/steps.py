"""The loop with no horizon: follow a policy until the learner ends its episode, then plan again."""

from typing import Any

import numpy as np

from exact_ucrl.agents.parts.history import remember
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.compiled.jit import batch_loop, jit
from exact_ucrl.core.errors import SolverError
from exact_ucrl.models.mdp import MDP
from exact_ucrl.planning.average import optimal_gain
from exact_ucrl.running.entry import Entry
from exact_ucrl.running.setup import start, with_room
from exact_ucrl.running.simulator import Simulator, draw, draw_reward, draw_start

_POSITION = np.dtype([(name, np.int64) for name in ("state", "last_row", "steps", "plans")])


def unconverged(name: str, step: int, learner: Any) -> SolverError:
    return SolverError(
        f"{name}: the plan at step {step:,} did not converge in "
        f"{learner.history.most_sweeps:,} sweeps; a larger scale converges sooner"
    )


class BuiltInWalker:
    """Plays batches of steps with a learner of `agents`."""

    def __init__(self, algorithm: Any, problem: Problem, simulator: Simulator, name: str) -> None:
        learner, low, span = start(algorithm, problem)
        self.learner, self.name = with_room(learner, len(simulator.successors)), name
        self.simulator = simulator._replace(rewards=np.clip((simulator.rewards - low) / span, 0, 1))
        self.position = np.zeros(1, _POSITION)
        self.loop = Entry(_walk)

    def begin(self, uniform: float) -> None:
        self.position["state"] = draw_start(self.simulator, uniform)

    def walk(self, entries: IntArray, uniforms: FloatArray) -> None:
        """One step for each row of `uniforms`: its successor, then any reward."""
        if not self.loop(self.learner, self.simulator, self.position, entries, uniforms):
            raise unconverged(self.name, self.position["steps"][0] + 1, self.learner)


@batch_loop
def _walk(
    learner: Any, simulator: Simulator, position: Any, entries: IntArray, uniforms: FloatArray
) -> bool:
    """False if it stopped at a plan that did not converge."""
    history, here = learner.history, position[0]
    policy, state, row, first = history.space.policy, here["state"], here["last_row"], here["steps"]
    k, over = 0, here["plans"] == 0
    while k < len(uniforms):
        if over:
            here["plans"] += 1
            if not learner.replan(first + k + 1.0):
                here["steps"] = first + k
                return False
        fresh = over
        while k < len(uniforms):
            next_row = state * simulator.actions + policy[np.uintp(state)]
            over = not fresh and learner.is_over(row, next_row, first + k + 1.0)
            if over:
                break
            row, fresh, at = next_row, False, np.uintp(k)
            entries[at] = entry = draw(simulator, row, uniforms[at, 0])
            reward, following = (
                simulator.rewards[np.uintp(row)],
                simulator.successors[np.uintp(entry)],
            )
            if history.random_rewards:
                reward = draw_reward(reward, 0.0, 1.0, uniforms[at, 1])
            remember(history, state, row, reward, following)
            state, k = following, k + 1
    here["state"], here["last_row"], here["steps"] = state, row, first + k
    return True


@jit
def replan(learner: Any, t: float) -> bool:
    """Start an episode outside the loop."""
    return learner.replan(t)


class StepLedger:
    """Regret against the optimal gain g. A step loses g − r, and its action has a gap."""

    def __init__(self, mdp: MDP, simulator: Simulator, times: IntArray) -> None:
        best = optimal_gain(mdp, gap=1e-13)
        self.gain, self.least = float(best.gain), mdp.rewards[mdp.available].min()
        ahead = (mdp.rows.probabilities() @ best.bias).reshape(mdp.rewards.shape)
        q = mdp.rewards - self.least + ahead
        gaps = q.max(axis=1, where=mdp.available, initial=-np.inf, keepdims=True) - q
        losses = np.column_stack([(self.gain - mdp.rewards).ravel(), gaps.ravel()])
        self.losses = np.repeat(losses, np.diff(simulator.starts[:-1]), axis=0)  # by entry
        self.taken = np.zeros(len(self.losses), np.int64)
        self.times, self.done, self.sums = times, 0, np.zeros(2)
        self.regret, self.expected_regret = np.empty(len(times)), np.empty(len(times))

    def enter(self, entries: IntArray) -> None:
        due = slice(np.searchsorted(self.times, self.done, "right"), None)
        curves = self.times[due], self.regret[due], self.expected_regret[due]
        _account(entries, self.losses, self.taken, self.sums, self.done, *curves)
        self.done += len(entries)


@jit
def _account(
    entries: IntArray,
    losses: FloatArray,
    taken: IntArray,
    sums: FloatArray,
    done: int,
    times: IntArray,
    regrets: FloatArray,
    expected_regrets: FloatArray,
) -> None:
    regret, gaps, recorded, due = sums[0], sums[1], 0, times[0] - done - 1
    for k in range(len(entries)):
        entry = np.uintp(entries[k])
        regret, gaps = regret + losses[entry, 0], gaps + losses[entry, 1]
        taken[entry] += 1
        if k == due:
            regrets[recorded], expected_regrets[recorded] = regret, gaps
            recorded += 1
            due = times[min(recorded, len(times) - 1)] - done - 1
    sums[0], sums[1] = regret, gaps
