"""One run of one agent on a model, with its regret and the bounds on it."""

import contextlib
import numbers
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from exact_ucrl.agents.base import Algorithm
from exact_ucrl.agents.problem import Stream
from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.models.mdp import MDP
from exact_ucrl.running import batches
from exact_ucrl.running.accounting.bounds import episodic_bounds, ucrl2_bound
from exact_ucrl.running.accounting.explaining import MOST_BELIEFS, Explainer, belief_times
from exact_ucrl.running.accounting.ledger import Ledger
from exact_ucrl.running.accounting.steps import StepLedger
from exact_ucrl.running.accounting.stopping import Certifier, check_times
from exact_ucrl.running.accounting.tracing import trace_of
from exact_ucrl.running.batches import Progress
from exact_ucrl.running.job import AgentLike, Job, Options, SetLike, new_job
from exact_ucrl.running.players.endless import EndlessPlayer
from exact_ucrl.running.players.episodic import EpisodicPlayer
from exact_ucrl.running.players.python_agent import PythonPlayer
from exact_ucrl.running.results import AverageRun, Run, recorded_times
from exact_ucrl.running.simulator import Simulator, draw_start, new_simulator, transition_counts

EXACT_UP_TO = 256  # possible transitions a step: beyond, evaluation outweighs a stepwise agent


def learn(
    mdp: MDP,
    agent: AgentLike = "ucrl-extended",
    episodes: int | None = None,
    delta: float = 0.05,
    seed: int = 0,
    *,
    steps: int | None = None,
    rewards: str = "known",
    scale: float = 1.0,
    ties: str = "random",
    staged: bool = False,
    confidence: SetLike | None = None,
    method: str | None = None,
    node_limit: int | None = None,
    evaluation: str | None = None,
    stop_within: float | None = None,
    record: ArrayLike | None = None,
    trace: bool = False,
    explain: bool = False,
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
    staged
        Have a built-in agent keep its counts by step.
    confidence, method, node_limit
        They build an agent that is given by name: the set ("l1") and the step ("greedy" or "lp")
        of "ucrl-extended", and the limit of each search of "ucrl". An object has its own.
    evaluation
        How `expected_regret` is found. "exact" evaluates each episode's policy. "gaps" adds up
        v* − q* of the actions taken, which has the same mean and costs nothing. The default is
        "exact", except for staged or model-free agents on a model of over 256 transitions. A
        Python agent is evaluated while it takes the first best action of its `q`, and by gaps from
        then on. Without a `q` it has an `expected_regret` only with "gaps" or `explain`.
    stop_within
        Stop before `episodes` once the agent's policy is certified, with probability 1 − δ, to be
        within this much of optimal. `run.guarantee` has the bounds. They are checked, and the
        curves recorded, whenever the episodes have grown by 5%.
    record
        Keep this many points of each curve, or those at these times, instead of all.
    trace
        Also keep the terms of the lecture's proof.
    explain
        Also keep the regret by state and action, and the agent's q over the episodes.
    progress
        Called every moment with the number of episodes or steps done since the last call.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> run = eu.learn(eu.riverswim(), "ucrl-extended", episodes=10_000, record=100)
    >>> len(run.regret), run.not_optimistic
    (100, 0)
    """
    options = Options(
        episodes=episodes,
        steps=steps,
        delta=delta,
        seed=seed,
        rewards=rewards,
        scale=scale,
        ties=ties,
        staged=staged,
        confidence=confidence,
        method=method,
        node_limit=node_limit,
        evaluation=evaluation,
        trace=trace,
        explain=explain,
    )
    job = new_job(mdp, agent, options)
    if stop_within is not None:
        if job.problem.horizon is None:
            raise InputError(
                f"stop_within certifies a policy for an episode, and {job.name} has none"
            )
        if not (isinstance(stop_within, numbers.Real) and float(stop_within) > 0):
            raise InputError(f"stop_within is {stop_within!r}, not a number above 0")
    run = measure(job, record, progress, stop_within)
    shows_no_policy = run.unit == "episode" and run.policy is None
    if shows_no_policy and evaluation != "gaps" and not explain:
        return replace(run, expected_regret=None)  # type: ignore[arg-type]
    return run


def measure(
    job: Job, record: ArrayLike | None, progress: Progress, stop_within: float | None = None
) -> Run:
    validation.require_memory(belief_bytes(job), "the q that explain=True keeps")
    endless = job.problem.horizon is None
    trace_bytes = 56 * (job.mdp.horizon + 2) if job.options.trace else 0
    times = recorded_times(job.length, record, 48 if endless else 96 + trace_bytes)
    simulator = new_simulator(job.mdp, job.problem.reward_mode == "random")
    if endless:
        return _learn_steps(job, simulator, times, progress)
    if isinstance(job.agent, Algorithm):
        player = EpisodicPlayer(job.agent, job.problem, simulator, job.options)
        return _learn_episodes(job, player, simulator, times, progress, stop_within)
    with PythonPlayer(job.agent, job.problem, simulator) as python_player:
        return _learn_episodes(job, python_player, simulator, times, progress, stop_within)


def belief_bytes(job: Job) -> int:
    if not job.options.explain or job.problem.horizon is None:
        return 0
    return 16 * min(MOST_BELIEFS, job.length) * job.mdp.horizon * job.mdp.available.size


def _labels(job: Job) -> dict[str, Any]:
    """The fields of a `Run` that say who ran, and how."""
    algorithm, mdp = job.algorithm, job.mdp
    scale = job.problem.scale if algorithm and algorithm.scalable else 1.0
    proved = algorithm and algorithm.proved and scale == 1 and algorithm.assumption_holds(mdp)
    return {
        "agent": job.name,
        "note": algorithm.note if algorithm else "",
        "guaranteed": bool(proved),
        "scale": scale,
        "seed": job.problem.run_seed,
        "_labels": (mdp.state_labels, mdp.action_labels),
    }


def _evaluates_policies(job: Job, simulator: Simulator) -> bool:
    if job.options.evaluation is not None:
        return job.options.evaluation == "exact"
    if job.algorithm is not None and (job.algorithm.stepwise or job.problem.staged):
        return simulator.entries <= EXACT_UP_TO * (job.mdp.horizon if job.mdp.staged else 1)
    return True


def _learn_episodes(
    job: Job,
    player: EpisodicPlayer | PythonPlayer,
    simulator: Simulator,
    times: IntArray,
    progress: Progress,
    stop_within: float | None,
) -> Run:
    mdp, problem, options = job.mdp, job.problem, job.options
    checks = beliefs_at = times[:0]
    certifier = explainer = guarantee = None
    if stop_within is not None:
        certifier = Certifier(mdp, problem, getattr(job.algorithm, "preset", None), stop_within)
        checks = check_times(job.length)
        times = np.union1d(times, checks)
    ledger = Ledger(job, simulator, times, player.own_sets)
    if options.explain:
        explainer = Explainer(simulator, ledger.best.q, ledger.evaluator.gaps)
        beliefs_at = belief_times(job.length)
    counts = partial(transition_counts, mdp, simulator, ledger.taken, problem.staged)

    exact = _evaluates_policies(job, simulator)
    episodes, done = batches.new_episodes(problem, job.length, exact, options.trace), 0
    stops = sorted({*checks.tolist(), *beliefs_at.tolist(), job.length})
    sizes = batches.draws_an_episode(problem), len(episodes.exact)
    for uniforms in batches.uniform_batches(problem.run_seed, stops, *sizes, progress):
        count, done = len(uniforms), done + len(uniforms)
        player.play(episodes, uniforms, done in stops)
        if not player.shows_values:
            ledger.tracer = None
        ledger.enter(episodes, count)
        if certifier is not None:
            certifier.enter(episodes, count)
            if done in checks:
                guarantee = certifier.check(counts(), player.policy(), done)
        is_certified = guarantee is not None and guarantee.reached
        if explainer is not None:
            explainer.enter(episodes, count)
            if done in beliefs_at or is_certified:
                explainer.keep(done, player.q())
        if is_certified:
            break

    times, curves = times[: ledger.status["points"]], ledger.curves()
    brackets, worst = curves.pop("brackets"), curves.pop("worst_regret")
    searches = job.algorithm is not None and job.algorithm.searches
    return Run(
        **_labels(job),
        unit="episode",
        times=times,
        regret=curves.pop("regret"),
        expected_regret=curves.pop("expected_regret"),
        worst_regret=worst,
        _count=counts,
        policy=player.policy(),
        bounds=episodic_bounds(job, times, brackets, worst),
        evaluation="exact" if episodes.exact[count - 1] else "gaps",
        not_optimistic=int(ledger.status["not_optimistic"]) if player.shows_values else None,
        guarantee=guarantee,
        terms=curves,
        trace=None if ledger.tracer is None else trace_of(ledger.tracer, len(times)),
        largest_bracket=float(ledger.status["largest_bracket"]) if searches else None,
        regret_by_pair=None if explainer is None else explainer.regret_by_pair(),
        beliefs=None if explainer is None else explainer.beliefs(),
    )


def _learn_steps(job: Job, simulator: Simulator, times: IntArray, progress: Progress) -> AverageRun:
    mdp, problem, learner = job.mdp, job.problem, None
    ledger = StepLedger(mdp, simulator, times)
    # The start has a stream of its own, so that step t always meets the same draws.
    state = int(draw_start(simulator, problem.stream(Stream.START).random()))
    width = batches.draws_a_step(problem)
    entries = np.zeros(batches.batch_size(job.length, width), np.int64)
    draws = batches.uniform_batches(problem.run_seed, [job.length], width, len(entries), progress)
    play: Callable[[int, IntArray, FloatArray], None]
    with contextlib.ExitStack() as stack:
        if isinstance(job.agent, Algorithm):
            player = EndlessPlayer(job.agent, problem, job.name)
            play, learner = partial(player.play, simulator), player.learner
        else:
            python_player = stack.enter_context(PythonPlayer(job.agent, problem, simulator))
            play = python_player.play_steps
        for uniforms in draws:
            played = entries[: len(uniforms)]
            play(state, played, uniforms)
            ledger.enter(played)
            state = simulator.successors.item(played[-1])

    worst = times * np.float64(ledger.gain - ledger.least)
    return AverageRun(
        **_labels(job),
        unit="step",
        times=times,
        regret=ledger.regret,
        expected_regret=ledger.expected_regret,
        worst_regret=worst,
        _count=partial(transition_counts, mdp, simulator, ledger.taken, False),
        policy=None if learner is None else learner.history.policy.copy(),
        bounds=ucrl2_bound(job, times, worst),
        evaluation="gaps",
        regret_by_pair=ledger.regret_by_pair() if job.options.explain else None,
        gain=ledger.gain,
        episodes=None if learner is None else learner.episodes,
    )
