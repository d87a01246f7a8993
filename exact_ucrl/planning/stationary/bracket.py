"""The bracket on UCRL's optimistic value, in the user's units."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from exact_ucrl.compiled.arrays import FloatArray, IntArray, Table
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError, SolverError
from exact_ucrl.core.rows import store_rows
from exact_ucrl.planning.extended import plan_over_set
from exact_ucrl.planning.penalties import avoidable
from exact_ucrl.planning.recursion import (
    checked_terminal_values,
    model_rewards,
    require_room,
    solve,
)
from exact_ucrl.planning.stationary.drive import Found, search_starts
from exact_ucrl.planning.stationary.scale import reward_scale
from exact_ucrl.planning.summary import interval
from exact_ucrl.planning.ucbvi import require_l1
from exact_ucrl.sets.l1.ball import L1Set

_FEASIBILITY = 1e-11


@dataclass(frozen=True, eq=False)
class Bracket:
    """lower ≤ UCRL's value ≤ upper, where `policy[h, s]` earns `lower` in `model`.

    Attributes
    ----------
    lower, upper : float
        The ends. The upper one is computed in floats, and never exceeds the extended value.
    closed : bool
        Whether the ends are within the gap.
    model : array or sparse array
        A model of the set, shaped and stored like the set's estimate.
    policy : array
        ``policy[h, s]``, optimal in that model.
    nodes : int
        The nodes that the search examined. It is 0 if the ascent sufficed.
    """

    lower: float
    upper: float
    closed: bool
    model: Table = field(repr=False)
    policy: IntArray = field(repr=False)
    nodes: int

    def __str__(self) -> str:
        state = "closed" if self.closed else "open"
        ends = interval(self.lower, self.upper)
        return f"UCRL's value lies in {ends}: {state} after {self.nodes:,} nodes"


@dataclass(frozen=True, eq=False)
class StationaryPlan(Bracket):
    """The weighted mean of one `Bracket` for each state that can be the start.

    `model` and `policy` are those of the likeliest start, the first if several tie.

    Attributes
    ----------
    starts : mapping
        Each start state's own bracket.
    """

    starts: Mapping[int, Bracket] = field(repr=False)


def stationary_ucrl(
    confidence: L1Set,
    rewards: ArrayLike,
    horizon: int,
    start: ArrayLike = 0,
    gap: float = 1e-6,
    time_limit: float | None = 10,
    node_limit: int | None = None,
    *,
    terminal_values: ArrayLike | None = None,
) -> StationaryPlan:
    """Bracket the most that a policy earns in one model of an L1 set, the same at every step.

    At a limit the bracket is still valid. Above S²·A·max(H, 16) = 4,000,000 only the ascent runs,
    and the upper end is the extended value.

    Parameters
    ----------
    confidence : L1Set
        Dense or sparse. Over a staged set UCRL is the extended value, and no search runs.
    rewards : array
        ``rewards[s, a]`` or ``rewards[h, s, a]``.
    horizon : int
        The number of steps.
    start : int or array
        A state, or a distribution, for which each start state has a model of its own.
    gap : float
        The width at which a bracket is closed, relative to the span of the rewards. A penalty
        that the extended plan avoids, such as −1e9 on a forbidden action, is left out of the span.
    time_limit : float or None
        Seconds for all start states together. Compiling does not count.
    node_limit : int or None
        Nodes for each start state. It gives repeatable results, and 0 leaves the ascent alone.
    terminal_values : array, optional
        v[s], the worth of the state that is reached at step H. By default 0.

    Returns
    -------
    StationaryPlan
        `.lower`, `.upper`, `.closed`, `.model`, `.policy`, `.nodes` and `.starts`.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> C = eu.L1Set([[[1, 0, 0]], [[0, 0, 1]], [[0, 0, 1]]], radius=[[2], [0], [0]])
    >>> best = eu.stationary_ucrl(C, [[0.5], [1], [0]], 3)
    >>> round(best.lower, 5), best.closed
    (1.625, True)
    """
    require_l1(confidence, "stationary_ucrl")
    horizon = validation.whole(horizon, "horizon")
    rewards = model_rewards(confidence, rewards, horizon=horizon)
    require_room(horizon, *confidence.available.shape)
    weights = validation.start_distribution(start, confidence.states)
    gap = validation.gap(gap)
    seconds = validation.time_limit(time_limit, may_be_zero=True)
    if node_limit is not None:
        node_limit = min(validation.whole(node_limit, "node_limit", 0), validation.MAX_COUNT)

    terminal = checked_terminal_values(terminal_values, confidence.states)
    return find_bracket(confidence, rewards, horizon, weights, terminal, gap, seconds, node_limit)


def find_bracket(
    confidence: L1Set,
    rewards: FloatArray,
    horizon: int,
    weights: FloatArray,
    terminal: FloatArray | None = None,
    gap: float = 1e-6,
    seconds: float = math.inf,
    node_limit: int | None = None,
    once: bool = False,
) -> StationaryPlan:
    """`stationary_ucrl` on checked arguments. See `search_starts` for `once`."""
    if confidence.staged:
        return _extended_bracket(confidence, rewards, horizon, weights, terminal)
    steps = horizon
    if terminal is not None:  # they are the rewards of one more step, whatever its action
        by_step = np.broadcast_to(rewards, (horizon, *confidence.available.shape))
        last = np.where(confidence.available, terminal[:, None], 0)
        rewards, horizon = np.concatenate([by_step, last[None]]), horizon + 1
    scale = reward_scale(confidence, rewards, horizon, weights)
    unit = scale.to_unit(rewards)
    guide = plan_over_set(confidence, unit, horizon)
    searched = confidence.available
    if scale.has_penalties:
        searched = searched & (rewards >= avoidable(rewards, searched, horizon)[0])
    unit = np.where(searched, unit, -np.inf)
    limits = gap, seconds, node_limit, once
    with np.errstate(all="ignore"):  # as in compiled code
        found = search_starts(confidence, unit, guide, weights, *limits)

    raised = np.maximum(rewards, scale.floor) if scale.has_penalties else rewards
    extended = plan_over_set(confidence, raised, horizon).values[0]
    size = horizon * np.abs(raised).max()
    rounding = horizon * (_FEASIBILITY * scale.span + 4 * math.ulp(size))
    evaluated: dict[int, tuple[Table, IntArray, FloatArray, FloatArray]] = {}
    ends, widths = np.zeros((2, confidence.states)), np.zeros(confidence.states)
    starts = {}
    for state, one in found.items():
        if id(one.model) not in evaluated:
            evaluated[id(one.model)] = _evaluate(confidence, rewards, raised, one, steps)
        model, policy, values, penalties = evaluated[id(one.model)]
        lower, penalty = float(values[state]), float(penalties[state])
        if not abs(horizon * scale.least + scale.span * one.lower - lower) <= rounding:
            raise SolverError(f"from state {state}, the model found does not earn what was claimed")
        width = max(float(one.upper - one.lower), 0.0)
        upper = min(lower + scale.span * width, float(extended[state]))
        # Rounding may cross the ends. Tablething more is left in sight.
        lower = (upper if upper < lower <= upper + rounding else lower) - penalty
        widths[state] = width = width + penalty / (scale.span or 1.0)
        ends[:, state] = lower, upper
        starts[state] = Bracket(lower, upper, width <= gap, model, policy, one.nodes)
    likeliest = starts[int(weights.argmax())]
    return StationaryPlan(
        float(weights @ ends[0]),
        float(weights @ ends[1]),
        bool(weights @ widths <= gap),
        likeliest.model,
        likeliest.policy,
        sum(one.nodes for one in found.values()),
        starts,
    )


def _extended_bracket(
    confidence: L1Set,
    rewards: FloatArray,
    horizon: int,
    weights: FloatArray,
    terminal: FloatArray | None,
) -> StationaryPlan:
    """One model of a staged set has its own rows at each step, as the extended plan has."""
    plan = plan_over_set(confidence, rewards, horizon, terminal=terminal)
    model = list(plan.models) if confidence.sparse else validation.frozen(np.stack(plan.models[:]))
    values, policy = plan.values[0].tolist(), validation.frozen(plan.policy)
    starts = {
        state: Bracket(values[state], values[state], True, model, policy, 0)
        for state in np.flatnonzero(weights).tolist()
    }
    value = float(weights @ plan.values[0])
    return StationaryPlan(value, value, True, model, policy, 0, starts)


def _evaluate(
    confidence: L1Set, rewards: FloatArray, raised: FloatArray, found: Found, steps: int
) -> tuple[Table, IntArray, FloatArray, FloatArray]:
    """The model, stored as the set is, the first `steps` of its policy, and that policy's values.

    The planners' own code finds them with the penalties raised, and what the true ones take away.
    """
    model = found.model
    if confidence.sparse:
        from scipy import sparse

        model = sparse.csr_array(model)
    elif not isinstance(model, np.ndarray):
        model = model.toarray()
    excess = confidence.distance(model) - confidence.radius.ravel()
    if not excess.max() <= _FEASIBILITY:
        row = validation.entry("model", divmod(excess.argmax(), rewards.shape[-1]))
        raise SolverError(f"{row} lies outside the confidence set by {excess.max():.3g}")
    try:
        rows = store_rows(model, "model")
    except InputError as error:
        raise SolverError(f"the model found is no model: {error}") from None
    policy = found.policy

    def worth(table: FloatArray) -> FloatArray:
        kernel, available = rows.expectation(), confidence.available
        return solve(kernel, rows.entries, table, available, len(policy), policy=policy).values[0]

    values = worth(raised)
    penalties = np.zeros(len(values)) if raised is rewards else worth(raised - rewards)
    model = confidence.rows.as_given(model)
    if not confidence.sparse:
        model = validation.frozen(model)
    return model, validation.frozen(policy[:steps]), values, penalties
