"""The terms of the lecture's proof, found from played episodes and the true model.

ṽ is the agent's own value, and v^π the true value of its policy: v* less that policy's losses.
"""

from typing import NamedTuple

import numpy as np

from exact_ucrl.agents.parts.estimates import reward_radius
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import FloatArray, IntArray, Records
from exact_ucrl.compiled.jit import inline
from exact_ucrl.core.counts import ROUNDING
from exact_ucrl.running.batches import Episodes
from exact_ucrl.running.results import Trace
from exact_ucrl.running.simulator import Simulator, row_of
from exact_ucrl.sets.widths import visited_radius

TERMS = ("term_i", "term_ii", "term_iii", "term_iv", "model_error", "eta", "uncovered")
_EPISODE = np.dtype([(name, np.float64) for name in (*TERMS[:4], "uncovered")])
_STEP = np.dtype(
    [(name, np.int64) for name in ("state", "action")]
    + [(name, np.float64) for name in ("reward", "radius", "gap", "model_error", "eta")]
)
# The lecture's set of one row, kept from the ledger's own counts.
_BALL = np.dtype(
    [(name, np.float64) for name in ("learned", "visits", "judged", "total", "radius", "outside")]
)


class Tracer(NamedTuple):
    optimal: FloatArray  # v*[h, s]
    episodes: Records  # an _EPISODE for each recorded time
    steps: Records  # a _STEP for each recorded time and h = 0..H
    balls: Records  # a _BALL for each row of the counts
    rows_outside: FloatArray  # one number
    stride: int  # from one step's balls to the next's
    choices: int  # the rows of one state, in the union bound
    delta: float
    scale: float
    own_sets: bool  # the agent's sets are judged, in place of the lecture's


def new_tracer(problem: Problem, optimal: FloatArray, points: int, own_sets: bool) -> Tracer:
    choices, delta = problem.rows // problem.states, problem.shared_delta
    unvisited = visited_radius(0.0, problem.states, choices, delta, problem.scale)
    balls = np.zeros(problem.rows, _BALL)
    balls["learned"] = problem.by_row(problem.available & ~problem.known)
    balls["radius"] = balls["learned"] * unvisited
    return Tracer(
        optimal=optimal.copy(),
        episodes=np.zeros(points, _EPISODE),
        steps=np.zeros((points, problem.horizon + 1), _STEP),
        balls=balls,
        rows_outside=np.zeros(1),
        stride=problem.available.size if problem.staged else 0,
        choices=choices,
        delta=delta,
        scale=problem.scale,
        own_sets=own_sets,
    )


def trace_of(tracer: Tracer, points: int) -> Trace:
    episodes, steps = tracer.episodes[:points], tracer.steps[:points, :-1]
    return Trace(
        term_i=episodes["term_i"],
        term_ii=episodes["term_ii"],
        term_iii=episodes["term_iii"],
        term_iv=episodes["term_iv"],
        covered=episodes["uncovered"] == 0,
        states=tracer.steps[:points]["state"],
        actions=steps["action"],
        rewards=steps["reward"],
        radii=steps["radius"],
        gaps=steps["gap"],
        model_error=steps["model_error"],
        eta=steps["eta"],
    )


@inline
def _ball(tracer: Tracer, simulator: Simulator, step: int, state: int, action: int) -> np.void:
    return tracer.balls[step * tracer.stride + state * simulator.actions + action]


@inline
def note_terms(
    tracer: Tracer,
    point: int,
    simulator: Simulator,
    episodes: Episodes,
    k: int,
    losses: FloatArray,
    earned: float,
) -> tuple[float, float, float, float, float, float, float]:
    """Trace episode k at this recorded point, where a later may replace it. Return its TERMS."""
    believed, optimal, notes = episodes.values[k], tracer.optimal, tracer.steps[point]
    notes[0]["state"] = start = state = episodes.states[k, 0]
    gap = term_ii = believed[0, start] - (optimal[0, start] - losses[0, start])
    radii = errors = etas = 0.0
    for step in range(episodes.actions.shape[1]):
        note, action, h = notes[step], episodes.actions[k, step], step + 1
        row, next_state = row_of(simulator, step, state, action), episodes.states[k, h]
        next_believed = next_true = 0.0  # the means of ṽ and of v^π at the next step
        for entry in range(simulator.starts[row], simulator.starts[row + 1]):
            successor, p = simulator.successors[entry], simulator.probabilities[entry]
            next_believed += p * believed[h, successor]
            next_true += p * (optimal[h, successor] - losses[h, successor])
        note["action"], note["reward"], note["gap"] = action, episodes.rewards[k, step], gap
        note["radius"] = radius = _ball(tracer, simulator, step, state, action)["radius"]
        note["model_error"] = error = believed[step, state] - simulator.rewards[row] - next_believed
        gap = believed[h, next_state] - (optimal[h, next_state] - losses[h, next_state])
        note["eta"] = eta = next_believed - next_true - gap
        notes[h]["state"] = state = next_state
        radii, errors, etas = radii + radius, errors + error, etas + eta

    kept = tracer.episodes[point]
    kept["term_i"] = term_i = optimal[0, start] - believed[0, start]
    kept["term_iii"] = term_iii = believed[0, start] - term_ii - earned
    kept["term_ii"], kept["term_iv"] = term_ii, radii
    covered = tracer.rows_outside[0] == 0 and episodes.covered[k]
    kept["uncovered"] = uncovered = 0.0 if covered else 1.0
    return term_i, term_ii, term_iii, radii, errors, etas, uncovered


@inline
def update_sets(
    tracer: Tracer,
    simulator: Simulator,
    episodes: Episodes,
    k: int,
    taken: IntArray,
    entry_stride: int,
) -> None:
    """Add episode k to the lecture's sets, and find out which of them miss the model."""
    states, actions = episodes.states[k], episodes.actions[k]
    for step in range(len(actions)):
        ball = _ball(tracer, simulator, step, states[step], actions[step])
        ball["visits"] += ball["learned"]
        ball["total"] += episodes.rewards[k, step]
    for step in range(len(actions)):
        ball = _ball(tracer, simulator, step, states[step], actions[step])
        row, visits = row_of(simulator, step, states[step], actions[step]), ball["visits"]
        if ball["judged"] == visits:
            continue
        size = tracer.optimal.shape[1]
        radius = visited_radius(visits, size, tracer.choices, tracer.delta, tracer.scale)
        distance = 0.0  # times the visits
        for entry in range(simulator.starts[row], simulator.starts[row + 1]):
            seen = taken[step * entry_stride + entry]
            distance += abs(seen - visits * simulator.probabilities[entry])
        outside = distance > visits * (radius + ROUNDING) and not tracer.own_sets
        if simulator.noisy[row]:
            width = tracer.scale * reward_radius(visits, len(tracer.balls), tracer.delta)
            error = abs(ball["total"] / visits - simulator.rewards[row])
            outside |= error > (simulator.high - simulator.low) * width
        tracer.rows_outside[0] += outside - ball["outside"]
        ball["judged"], ball["radius"], ball["outside"] = visits, radius, outside
