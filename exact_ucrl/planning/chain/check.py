"""Compute the four values of the chain, and run every check on them."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.models.mdp import MDP, require_mdp, reward_table
from exact_ucrl.planning.chain import links, methods, steps
from exact_ucrl.planning.chain.instance import Instance
from exact_ucrl.planning.chain.occupancy import compare_occupancy
from exact_ucrl.planning.chain.result import Chain
from exact_ucrl.planning.chain.upper_end import check_upper_end
from exact_ucrl.planning.extended import extended_value_iteration
from exact_ucrl.planning.penalties import ucbvi_range
from exact_ucrl.planning.recursion import checked_terminal_values, model_rewards, require_room
from exact_ucrl.planning.stationary.bracket import find_bracket
from exact_ucrl.planning.stationary.scale import reward_scale
from exact_ucrl.planning.ucbvi import require_l1, ucbvi
from exact_ucrl.sets.l1.ball import L1Set


def relaxation_chain(
    confidence: L1Set,
    rewards: ArrayLike,
    horizon: int,
    truth: MDP | None = None,
    start: ArrayLike | None = None,
    *,
    terminal_values: ArrayLike | None = None,
    reward_range: tuple[float, float] | None = None,
    gap: float = 1e-6,
    time_limit: float | None = 10,
    solver: str | None = None,
    effort: float = 5,
    seed: int = 0,
    progress: Callable[[float], None] | None = None,
) -> Chain:
    """Compute v* ≤ UCRL ≤ extended ≤ UCBVI at the start, and check every link and every solver.

    Parameters
    ----------
    confidence : L1Set
        A pooled or a staged set. Over a staged one UCRL is the extended value, and no search runs.
    rewards : array
        ``rewards[s, a]`` or ``rewards[h, s, a]``.
    horizon : int
        The number of steps.
    truth : MDP, optional
        The true model. Its rewards are not used, and no planner sees its transitions.
    start : int or array, optional
        A state or a distribution; by default the true model's, or state 0.
    terminal_values : array, optional
        v[s] at step H; by default the true model's, or 0.
    reward_range : (float, float), optional
        As in `ucbvi`. The default leaves out a penalty on actions that every state can avoid.
    gap, time_limit : float
        As in `stationary_ucrl`.
    solver : str, optional
        The LP solver, as in `optimistic_step`.
    effort : float
        Roughly the seconds that the LP, the rationals and the reference may each take. One that
        fits runs the whole recursion; one that does not gets a sample of rows. Infinity forces all
        rows, and 0 skips all three.
    seed : int
        Of that sample, and of the ascents that try to beat UCRL's upper end.
    progress : callable, optional
        Is given the work done, in shares that add up to 1.

    Returns
    -------
    Chain

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> mdp = eu.load_mdp("fork")
    >>> C = mdp.confidence_set(eu.sample_counts(mdp, samples=300, seed=0))
    >>> chain = eu.relaxation_chain(C, mdp.rewards, mdp.horizon, truth=mdp)
    >>> chain.holds, [link.relation for link in chain.links]
    (True, ['strict', 'strict', 'strict'])
    """
    advance = progress or (lambda share: None)
    require_l1(confidence, "relaxation_chain")
    horizon = validation.whole(horizon, "horizon")
    table = model_rewards(confidence, rewards, horizon=horizon)
    pairs = confidence.available.shape
    require_room(horizon, *pairs)
    effort = validation.effort(effort)
    if truth is not None:
        require_mdp(truth, staged=True)
        if (truth.states, truth.actions) != pairs:
            raise InputError(f"truth has (S, A) = {(truth.states, truth.actions)}, not {pairs}")
        if truth.staged and truth.horizon != horizon:
            raise InputError(f"truth has {truth.horizon} stages, but the horizon is {horizon}")
    if start is None:
        start = 0 if truth is None else truth.initial
    if terminal_values is None and truth is not None:
        terminal_values = truth.terminal_values
    terminal = checked_terminal_values(terminal_values, pairs[0])
    weights, gap = validation.start_distribution(start, pairs[0]), validation.gap(gap)
    generator = np.random.default_rng(validation.whole(seed, "seed", 0))
    if effort or solver is not None:
        from exact_ucrl.sets.lp import solver_name  # which imports cvxpy

        solver = solver_name(solver)

    ends = ucbvi_range(table, confidence.available, horizon, reward_range)
    bonus_plan = ucbvi(confidence, table, horizon, ends, terminal_values=terminal)
    plan = extended_value_iteration(confidence, table, horizon, terminal_values=terminal)
    scale = reward_scale(confidence, table, horizon, weights, terminal)
    instance = Instance(confidence, table, horizon, weights, ends, scale, gap, plan)
    gap = min(gap, instance.tolerance / instance.span)
    problem = confidence, table, horizon, weights
    seconds = validation.time_limit(time_limit, may_be_zero=True)
    best = find_bracket(*problem, terminal, gap, seconds, once=True)

    found = steps.check_steps(instance, lambda: advance(0.2 / horizon))
    lp = methods.compare_lp(instance, solver, effort, generator, lambda part: advance(0.5 * part))
    exact = methods.compare_exact(instance, effort, generator, lambda part: advance(0.3 * part))
    reference = methods.compare_reference(instance, effort, generator)
    found += [*lp.checks, *exact.checks, *reference.checks, *compare_occupancy(instance, effort)]
    if not confidence.staged:
        found += check_upper_end(instance, best, generator)

    chain = [links.ucrl_below_extended(instance, best), links.below_ucbvi(instance, bonus_plan)]
    optimal = covered = None
    if truth is not None:
        true_rewards = reward_table(rewards, truth.available, horizon)
        optimal, optimism = links.optimal_below_ucrl(instance, truth, true_rewards, best)
        covered = optimism.status != "not covered"
        chain.insert(0, optimism)
    return Chain(
        optimal=optimal,
        covered=covered,
        ucrl=best,
        extended=instance.extended,
        ucbvi=instance.at_start(bonus_plan.values),
        plan=plan,
        confidence=confidence,
        start=weights,
        lp=lp,
        exact=exact,
        reference=reference,
        links=tuple(chain),
        checks=tuple(found),
        differences=links.policy_differences(instance, best),
        tolerance=instance.tolerance,
        solver=solver if effort else None,
    )
