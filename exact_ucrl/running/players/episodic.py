"""A built-in learner with a horizon: plan, then act and learn at every step."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from exact_ucrl.agents.base import Algorithm, fill_policy, learn_from, learn_from_episode, with_room
from exact_ucrl.agents.parts.tables import Tables
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import BoolArray, FloatArray, Indices, IntArray
from exact_ucrl.compiled.jit import inline
from exact_ucrl.core.errors import InputError
from exact_ucrl.running.batches import Episodes
from exact_ucrl.running.job import Options
from exact_ucrl.running.players.learners import Call, start
from exact_ucrl.running.simulator import Simulator, draw_start, draw_step, row_of


class _Loop(NamedTuple):
    """What the compiled loop keeps beside the learner."""

    done: IntArray  # one number: the episodes that have been played
    policy: Indices  # of the last episode before a stop
    q: FloatArray  # likewise, and flat; or empty
    low: float
    span: float


class _Watch(NamedTuple):
    """Which rows of a learner's own sets miss the truth."""

    judged: FloatArray  # the visits at which each row was judged
    outside: BoolArray
    truth: FloatArray  # room for one row


class EpisodicPlayer:
    """Plays batches of episodes on a simulator."""

    shows_values = True

    def __init__(
        self, algorithm: Algorithm, problem: Problem, simulator: Simulator, options: Options
    ) -> None:
        learner, low, span = start(algorithm, problem)
        copies = problem.rows // len(simulator.rewards)
        self._learner = with_room(learner, copies * simulator.entries)
        self._loop = _Loop(
            done=np.zeros(1, np.int64),
            policy=np.zeros((problem.horizon, problem.states), np.uint32),
            q=np.zeros(learner.tables.q.size if options.explain else 0),
            low=low,
            span=span,
        )
        self._simulator, self._play = simulator, Call(_play)
        learns_late = algorithm.acts_on_counts and not problem.staged
        self._held = np.zeros(problem.horizon) if learns_late else None
        # An agent with a theorem plans over the lecture's sets, which the ledger judges itself.
        self.own_sets = options.trace and hasattr(learner, "row_covered") and not algorithm.theorems
        rows = problem.rows
        watch = _Watch(np.zeros(rows), np.zeros(rows, bool), np.zeros(problem.states))
        self._watch = watch if self.own_sets else None

    def play(self, episodes: Episodes, uniforms: FloatArray, at_stop: bool) -> None:
        """Play one episode for each row of `uniforms`, and write it into `episodes`.

        Only a batch that ends `at_stop` sets `policy` and `q`.
        """
        own, last = self._loop, len(uniforms) - 1 if at_stop else -1
        batch = episodes, uniforms, last
        try:
            self._play(self._learner, own, self._simulator, *batch, self._held, self._watch)
        except InputError as error:  # of a user's bonus or radius, which names the step
            episode = own.done[0] + 1
            raise InputError(f"in episode {episode:,}, {error}") from error.__cause__
        if at_stop and episodes.policies.shape[1]:
            episodes.policies[last] = own.policy

    def policy(self) -> IntArray:
        """The one that the last episode followed."""
        return self._loop.policy.astype(np.int64)

    def q(self) -> FloatArray:
        """The one with which the last episode began, if the run is to be explained."""
        own = self._loop
        return in_model_units(
            own.q.reshape(*own.policy.shape, -1), len(own.policy), own.low, own.span
        )


def in_model_units(table: FloatArray, horizon: int, low: float, span: float) -> FloatArray:
    """A learner's values[h, s] or q[h, s, a]."""
    steps_left = horizon - np.arange(len(table))
    return (span * table.T + low * steps_left).T


def _play(
    learner: Any,
    own: _Loop,
    simulator: Simulator,
    episodes: Episodes,
    uniforms: FloatArray,
    last: int,
    held: FloatArray | None,
    watch: _Watch | None,
) -> None:
    """The only code that is compiled again for each learner, so all else is in helpers.

    `held` has room for an episode's rewards, if the learner may see them only once it has ended.
    """
    for k in range(len(uniforms)):
        is_last = k == last
        episodes.states[k, 0] = state = draw_start(simulator, uniforms[k, 0])
        bracket = learner.plan(state)
        policy: NDArray[Any] = own.policy if is_last else episodes.policies[k]
        fill_policy(learner, policy)
        _note_plan(learner.tables, own, episodes, k, bracket, is_last)
        if watch is not None:
            episodes.covered[k] = _covered(learner, simulator, watch)
        for step in range(len(own.policy)):
            action = policy[step, state] if len(policy) else learner.act(step, state)
            reward, next_state = _take_step(simulator, episodes, uniforms, k, (step, state, action))
            reward = (reward - own.low) / own.span
            if held is None:  # the processor then learns while it waits for the next draw
                learn_from(learner, step, state, action, reward, next_state)
            else:
                held[step] = reward
            state = next_state
        if held is not None:
            learn_from_episode(learner, episodes.states[k], episodes.actions[k], held)
        own.done[0] += 1


@inline
def _note_plan(
    tables: Tables, own: _Loop, episodes: Episodes, k: int, bracket: float, is_last: bool
) -> None:
    horizon, start = len(own.policy), episodes.states[k, 0]
    episodes.brackets[k] = own.span * bracket
    episodes.start_values[k] = own.span * tables.values[0, start] + horizon * own.low
    for step in range(episodes.values.shape[1]):
        shift = (horizon - step) * own.low
        for state in range(episodes.values.shape[2]):
            episodes.values[k, step, state] = own.span * tables.values[step, state] + shift
    if is_last:
        for cell in range(len(own.q)):
            own.q[cell] = tables.q.flat[cell]


@inline
def _take_step(
    simulator: Simulator,
    episodes: Episodes,
    uniforms: FloatArray,
    k: int,
    choice: tuple[int, int, int],
) -> tuple[float, int]:
    """Draw the reward and the next state of an action at a step and state, and note them."""
    step, state, action = choice
    for_state, for_reward = uniforms[k, 1 + step], uniforms[k, step - episodes.actions.shape[1]]
    row = row_of(simulator, step, state, action)
    entry, reward, next_state = draw_step(simulator, row, for_state, for_reward)
    episodes.actions[k, step], episodes.entries[k, step] = action, entry
    episodes.rewards[k, step], episodes.states[k, step + 1] = reward, next_state
    return reward, next_state


@inline
def _covered(learner: Any, simulator: Simulator, watch: _Watch) -> bool:
    """Whether the learner's sets hold every true row. Only sets that changed are tested."""
    estimates, missed = learner.estimates, False
    for row in range(len(watch.outside)):
        if watch.judged[row] != estimates.visits[row] and not estimates.listed[row]:
            watch.judged[row], true_row = estimates.visits[row], row % len(simulator.rewards)
            for state in range(len(watch.truth)):
                watch.truth[state] = 0
            for entry in range(simulator.starts[true_row], simulator.starts[true_row + 1]):
                watch.truth[simulator.successors[entry]] = simulator.probabilities[entry]
            watch.outside[row] = not learner.row_covered(row, watch.truth)
        missed |= watch.outside[row]
    return not missed
