"""A run is played in batches, since compiled code can neither report nor be interrupted."""

import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import BoolArray, FloatArray, Indices

Progress = Callable[[int], object] | None

_SECONDS_A_BATCH = 0.05
_MOST_NUMBERS = 2**16  # in any table of a batch, so that it stays in the processor's cache


class Episodes(NamedTuple):
    """A batch of episodes as they were played: all that a player hands to the ledger.

    Tables go by episode first. Rewards and values are in the model's units.
    """

    states: Indices  # for h = 0..H
    actions: Indices
    entries: Indices  # of the simulator
    rewards: FloatArray  # as drawn
    start_values: FloatArray  # the agent's value of its start
    brackets: FloatArray
    exact: BoolArray  # whether the episode is judged by its policy, and not by its gaps
    covered: BoolArray  # whether the agent's own sets, if they are watched, held the model
    policies: Indices  # [·, h, s]; without steps if no policy is evaluated
    values: FloatArray  # [·, h, s]; without steps if there is no trace


def new_episodes(problem: Problem, length: int, exact: bool, trace: bool) -> Episodes:
    horizon, states = problem.horizon, problem.states
    policy_steps, value_steps = horizon if exact or trace else 0, horizon + 1 if trace else 0
    size = batch_size(length, max(draws_an_episode(problem), policy_steps * states // 4))
    return Episodes(
        states=np.zeros((size, horizon + 1), np.uint32),
        actions=np.zeros((size, horizon), np.uint32),
        entries=np.zeros((size, horizon), np.uint32),
        rewards=np.zeros((size, horizon)),
        start_values=np.zeros(size),
        brackets=np.zeros(size),
        exact=np.full(size, exact),
        covered=np.ones(size, bool),
        policies=np.zeros((size, policy_steps, states), np.uint32),
        values=np.zeros((size, value_steps, states)),
    )


def draws_a_step(problem: Problem) -> int:
    """One for the next state, and then one for the reward if it is random."""
    return 2 if problem.reward_mode == "random" else 1


def draws_an_episode(problem: Problem) -> int:
    """One for the start, H for the next states, and then H for the rewards if they are random."""
    return 1 + problem.horizon * draws_a_step(problem)


def batch_size(length: int, numbers_each: int) -> int:
    """Small for a short run, which would otherwise spend its time on fresh memory."""
    return max(1, min(_MOST_NUMBERS // numbers_each, length, 256 + length // 8))


def uniform_batches(
    seed: int, stops: Sequence[int], width: int, most: int, progress: Progress
) -> Iterator[FloatArray]:
    """Rows of `width` uniform numbers up to the last stop, in batches that each take a moment.

    A batch ends at every stop. The numbers do not depend on how they are batched.
    `progress` hears of each batch that is done.
    """
    generator, room = np.random.default_rng(seed), np.empty((most, width))
    done, size = 0, 1
    for stop in stops:
        while done < stop:
            batch = generator.random(out=room[: min(size, stop - done)])
            began = time.perf_counter()
            yield batch
            pace = _SECONDS_A_BATCH / (time.perf_counter() - began + 1e-6)
            size = max(1, int(len(batch) * min(pace, 16)))
            done += len(batch)
            if progress is not None:
                progress(len(batch))
