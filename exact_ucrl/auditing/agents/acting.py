"""Does the agent take an action that is best in its own q, at the right step?

Every entry from H − h up counts as equally good: the proofs need no more, and agents differ in
where they clip and in what they give an action that was never tried. With no horizon, entries
within the accuracy of a plan are tied.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from exact_ucrl.auditing.agents import models
from exact_ucrl.auditing.agents.runs import Runner, Trace
from exact_ucrl.auditing.agents.witness import Finding, finding_at, listed

TIES = 10  # times the rounding allowed in q: agents add noise, or round, to break ties

_OTHER_STEPS: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
    "q[0]": lambda h, horizon: 0 * h,
    "q[H − 1]": lambda h, horizon: 0 * h + horizon - 1,
    "q[h + 1]": lambda h, horizon: h + 1,
    "q[h − 1]": lambda h, horizon: h - 1,
    "q[H − 1 − h]": lambda h, horizon: horizon - 1 - h,
}


def _not_greedy(runner: Runner, trace: Trace, q: np.ndarray, stages: np.ndarray) -> np.ndarray:
    horizon, endless = trace.trial.model.horizon, trace.trial.model.endless
    capped = q if endless else np.minimum(q, (horizon - stages)[:, None])
    chosen = capped[np.arange(len(q)), trace.actions] + (trace.accuracy if endless else 0)
    return chosen < capped.max(axis=1) - TIES * runner.error * horizon


def first_lapse(runner: Runner, trace: Trace) -> int | None:
    lapses = _not_greedy(runner, trace, trace.q, trace.stages)
    return int(lapses.argmax()) if lapses.any() else None


def finding(runner: Runner, trace: Trace, step: int, count: int) -> Finding:
    row, taken = trace.q[step], int(trace.actions[step])
    lapse = f"takes action {taken}, though {runner.name(trace.entry(step))} = {listed(row, 6)}"
    text = f"{trace.moment(step)} it {lapse}"
    facts: dict[str, Any] = {"expected": int(row.argmax()), "received": taken, "count": count}
    return finding_at(runner, trace, step, "acting", text, "invalid", f"It {lapse}.", **facts)


def with_its_cause(runner: Runner, trace: Trace, found: Finding) -> Finding:
    """Name the other steps whose q explains every action, here and on a longer horizon."""
    if runner.endless:
        return found
    fitting = dict(_OTHER_STEPS)
    longer = runner.trial(models.random_model(runner.rng, 4, 3, 5, draws=2), 600, seed=0, noise=1)
    for trial in (replace(trace.trial, margin=None, length=2000), longer):
        again, horizon = runner.run(replace(trial, columns=True), whole=False), trial.model.horizon
        for text, other in list(fitting.items()):
            stages = other(again.stages, horizon)
            inside = np.clip(stages, 0, horizon - 1)
            q = again.q[np.arange(len(inside)), inside]
            if _not_greedy(runner, again, q, 0 * inside)[stages == inside].any():
                del fitting[text]
    if not fitting:
        return found
    cause = f"It acts on {' or '.join(fitting)}, where q[h] belongs."
    return replace(found, diagnosis=f"{found.diagnosis} {cause}")
