"""One run of one agent on a model, with its regret and the bounds on it."""

import contextlib
import math
import numbers
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from exact_ucrl.agents.episodic.ucrl import NODE_LIMIT
from exact_ucrl.agents.problem import Problem, Stream
from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.core.errors import InputError, SolverError
from exact_ucrl.learning import bounds
from exact_ucrl.models.mdp import MDP
from exact_ucrl.planning.diameter import diameter
from exact_ucrl.running import setup
from exact_ucrl.running.episodes import BuiltInPlayer
from exact_ucrl.running.job import Job, new_job
from exact_ucrl.running.ledger import Ledger
from exact_ucrl.running.python_agent import PythonPlayer
from exact_ucrl.running.results import AverageRun, Bound, Run, recorded_times
from exact_ucrl.running.simulator import (
    Progress,
    largest_batch,
    new_simulator,
    transition_counts,
    uniforms,
)
from exact_ucrl.running.steps import BuiltInWalker, StepLedger
from exact_ucrl.running.stopping import Certifier, check_times
from exact_ucrl.running.tracing import trace_of

BOUND_UP_TO = 300  # states: beyond, the diameter is dear, and the bound vacuous in any real run
EXACT_UP_TO = 256  # possible transitions a step: beyond, evaluation outweighs a stepwise agent


def learn(
    mdp: MDP,
    agent: setup.AgentLike = "ucrl-extended",
    episodes: int | None = None,
    delta: float = 0.05,
    seed: int = 0,
    *,
    steps: int | None = None,
    rewards: str = "known",
    scale: float = 1.0,
    ties: str = "random",
    staged: bool = False,
    confidence: Any = "l1",
    method: str = "greedy",
    node_limit: int = NODE_LIMIT,
    evaluation: str | None = None,
    stop_within: float | None = None,
    record: Any = None,
    trace: bool = False,
    progress: Progress = None,
) -> Run:
    """Let an agent learn a model, and measure its regret.

    Parameters
    ----------
    mdp
        The true model.
    agent
        A name in `agents.PRESETS`, an object of `agents`, or a function `make(problem)` that
        returns a Python agent, with methods `act`, `observe` and `end_episode`.
    episodes, steps
        The length of the run. Agents with no horizon, such as "ucrl2", take `steps`.
    delta
        The failure probability of the confidence sets.
    seed
        It decides every draw, and all agents meet the same draws of the model.
    rewards
        "known"; or "deterministic" or "random", where the agent is told only their range.
    scale
        Multiplies every radius and bonus of a built-in agent. The bounds are proved for 1 alone.
    ties
        "random" favours no action by its number, and "first" takes the lowest.
    staged, confidence, method, node_limit
        Options for an agent that is given by name: counts by step, the set and the step ("greedy"
        or "lp") of "ucrl-extended", and the limit of each search of "ucrl".
    evaluation
        How `expected_regret` is found. "exact" evaluates each episode's policy. "gaps" adds up
        v* − q* of the actions taken, which has the same mean and costs nothing. The default is
        "exact", except for staged or model-free agents on a model of over 256 transitions. A
        Python agent is evaluated while it takes the first best action of its `q`, and by gaps from
        then on. Without a `q` it has an `expected_regret` only if you ask for "gaps".
    stop_within
        Stop before `episodes` once the agent's policy is certified, with probability 1 − δ, to be
        within this much of optimal. `run.guarantee` has the bounds. They are checked, and the
        curves recorded, whenever the episodes have grown by 5%.
    record
        Keep this many points of each curve, or those at these times, instead of all.
    trace
        Also keep the terms of the lecture's proof.
    progress
        Called every moment with the number of episodes or steps done since the last call.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> run = eu.learn(eu.riverswim(), "ucrl-extended", episodes=10_000, record=100)
    >>> len(run.regret), run.not_optimistic
    (100, 0)
    """
    options = setup.checked_options(episodes, delta, seed, rewards, scale, ties)
    chosen = {"confidence": confidence, "method": method, "node_limit": node_limit}
    job = new_job(mdp, agent, options, chosen | {"staged": staged}, steps, trace, evaluation)
    if stop_within is not None:
        if job.problem.horizon is None:
            raise InputError(
                f"stop_within certifies a policy for an episode, and {job.name} has none"
            )
        if not (isinstance(stop_within, numbers.Real) and float(stop_within) > 0):
            raise InputError(f"stop_within is {stop_within!r}, not a number above 0")
    run = measure(job, record, progress, stop_within)
    if run.unit == "episode" and run.not_optimistic is None and evaluation != "gaps":
        return replace(run, expected_regret=None)  # it shows no policy to evaluate
    return run


def measure(job: Job, record: Any, progress: Progress, stop_within: float | None = None) -> Run:
    if job.problem.horizon is None:
        return _learn_steps(job, recorded_times(job.length, record, 48), progress)
    times = recorded_times(job.length, record, 96 + job.trace * 56 * (job.mdp.horizon + 2))
    return _learn_episodes(job, times, progress, stop_within)


def _labels(job: Job) -> dict[str, Any]:
    """The fields of a `Run` that say who ran, and how."""
    algorithm, problem = job.algorithm, job.problem
    scale = problem.scale if algorithm and algorithm.scalable else 1.0
    return {
        "agent": job.name,
        "note": algorithm.note if algorithm else "",
        "guaranteed": bool(algorithm and algorithm.proved and scale == 1),
        "scale": scale,
        "seed": problem.run_seed,
    }


def _learn_episodes(
    job: Job, times: IntArray, progress: Progress, stop_within: float | None
) -> Run:
    mdp, algorithm, problem, exact = job.mdp, job.algorithm, job.problem, job.evaluation != "gaps"
    simulator = new_simulator(mdp, problem.reward_mode == "random")
    player: BuiltInPlayer | PythonPlayer
    if algorithm:
        player = BuiltInPlayer(algorithm, problem, simulator, job.trace)
        if job.evaluation is None and (algorithm.stepwise or problem.staged):
            exact = simulator.starts[-2] <= EXACT_UP_TO * (mdp.horizon if mdp.staged else 1)
    else:
        player = PythonPlayer(job.agent, problem, simulator)
    checks, certifier, guarantee = times[-1:], None, None
    if stop_within is not None:
        checks = check_times(int(times[-1]))
        times = np.union1d(times, checks)
        certifier = Certifier(mdp, problem, getattr(algorithm, "preset", None), stop_within)
    ledger = Ledger(mdp, problem, simulator, times, bool(exact), job.trace, player.own_sets)
    for batch in uniforms(problem.run_seed, checks, ledger.width, ledger.size, progress):
        player.play(ledger.episodes, batch)
        if not player.shows_values:
            ledger.tracer = None
        ledger.enter(len(batch))
        if certifier is not None:
            certifier.enter(ledger.episodes, len(batch))
            if player.done in checks:
                counts = transition_counts(mdp, simulator, ledger.books.taken, problem.staged)
                policy = player.policy(ledger.episodes, len(batch) - 1)
                if (guarantee := certifier.check(counts, policy, player.done)).reached:
                    break

    times, last, curves = times[: ledger.status["points"]], len(batch) - 1, ledger.curves()
    brackets, worst = curves.pop("brackets"), curves.pop("worst_regret")
    expected_regret, shown = curves.pop("expected_regret"), player.shows_values
    searches = algorithm and algorithm.searches
    theorems = algorithm.theorems if algorithm and not problem.staged else ()
    return Run(
        **_labels(job),
        unit="episode",
        times=times,
        regret=curves.pop("regret"),
        expected_regret=expected_regret,
        worst_regret=worst,
        _count=partial(transition_counts, mdp, simulator, ledger.books.taken, problem.staged),
        policy=player.policy(ledger.episodes, last),
        bounds={each: _bound(each, problem, times, brackets, worst) for each in theorems},
        evaluation="exact" if ledger.episodes.exact[last] else "gaps",
        not_optimistic=int(ledger.status["not_optimistic"]) if shown else None,
        guarantee=guarantee,
        terms=curves,
        trace=None if ledger.tracer is None else trace_of(ledger.tracer, len(times)),
        largest_bracket=float(ledger.status["largest_bracket"]) if searches else None,
    )


def _bound(
    name: str, problem: Problem, times: IntArray, brackets: FloatArray, worst: FloatArray
) -> Bound:
    """A theorem's bound, with the price of unknown rewards and of open brackets."""
    theorem, (low, high) = bounds.THEOREMS[name], problem.reward_range
    setting = problem.states, problem.actions, problem.horizon, times, problem.shared_delta
    unit = theorem.bound(*setting) + bounds.price_of_rewards(problem.reward_mode, *setting)
    values = (high - low) * unit + brackets
    return Bound(values, max(0.0, 1 - theorem.deltas * problem.delta), values >= worst)


def _learn_steps(job: Job, times: IntArray, progress: Progress) -> AverageRun:
    mdp, algorithm, problem = job.mdp, job.algorithm, job.problem
    random_rewards = problem.reward_mode == "random"
    simulator = new_simulator(mdp, random_rewards)
    ledger = StepLedger(mdp, simulator, times)
    walker: Any
    if algorithm:
        walker = BuiltInWalker(algorithm, problem, simulator, job.name)
    else:
        walker = PythonPlayer(job.agent, problem, simulator)
    # The start has a stream of its own, so that step t always meets the same draws.
    walker.begin(problem.stream(Stream.START).random())
    entries = np.zeros(largest_batch(int(times[-1]), 2), np.int64)
    for batch in uniforms(problem.run_seed, times[-1:], 1 + random_rewards, len(entries), progress):
        walker.walk(entries, batch)
        ledger.enter(entries[: len(batch)])

    worst = times * (ledger.gain - ledger.least)
    return AverageRun(
        **_labels(job),
        unit="step",
        times=times,
        regret=ledger.regret,
        expected_regret=ledger.expected_regret,
        worst_regret=worst,
        _count=partial(transition_counts, mdp, simulator, ledger.taken, False),
        policy=walker.learner.history.space.policy if algorithm else None,
        bounds=_ucrl2_bound(job, times, worst),
        evaluation="gaps",
        gain=ledger.gain,
        episodes=int(walker.position["plans"][0]) if algorithm else None,
    )


def _ucrl2_bound(job: Job, times: IntArray, worst: FloatArray) -> dict[str, Bound]:
    """UCRL2's bound, if the model has a diameter. For other agents it promises nothing.

    An agent that draws its model has no bound, here as with a horizon.
    """
    mdp, algorithm, delta, longest = job.mdp, job.algorithm, job.problem.delta, math.inf
    if mdp.states <= BOUND_UP_TO and (algorithm is None or algorithm.scalable):
        with contextlib.suppress(SolverError):  # too long for floats: as good as infinite
            longest = diameter(mdp)
    if longest == math.inf:
        return {}
    values = bounds.ucrl2_bound(mdp.states, mdp.actions, longest, times, delta)
    values *= mdp.reward_range[1] - mdp.reward_range[0]
    if times[0] == 1:  # the theorem starts at the second step
        values[0] = max(values[0], worst[0])
    proved = algorithm is not None and "UCRL2" in algorithm.theorems
    return {"UCRL2": Bound(values, 1 - delta if proved else 0.0, values >= worst)}
