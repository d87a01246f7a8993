"""The backward pass that every planning learner shares. For h = H − 1, …, 0:

    Q_h(s, a) = clip(r(s, a) + b + K(V_{h+1})(s, a)),   V_h(s) = max_a Q_h(s, a).

The learner supplies the bonus b and the clip. The kernel K is the expectation under the estimate or
under a drawn model, or the optimistic step over a confidence set.
"""

from typing import Any, Protocol

from exact_ucrl.agents.parts.estimates import row_of
from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.compiled.jit import inline, method
from exact_ucrl.compiled.kernels import Kernel, back_up_rows


class Planner(Protocol):
    """What the pass asks of a learner, beside its `tables` and `estimates`."""

    @method
    def bonus(self, step: int, row: int) -> float:
        """b. The values of the next step are final by now."""

    @method
    def clip(self, step: int, q: float, last_q: float) -> float:
        """What becomes of a new Q at this step, which was `last_q` in the last plan."""

    @method
    def before_step(self, step: int) -> None:
        """Work for all the pairs of a step, once the values of the next step are final."""

    @method
    def after_step(self, step: int) -> None:
        """Work on a step's new q and values."""


@inline
def backward_pass(learner: Any, kernel: Kernel, rewards: FloatArray, value_clip: float) -> None:
    """Set q and the values. `rewards` goes by row, and V is at most `value_clip`."""
    tables, estimates = learner.tables, learner.estimates
    for step in range(len(tables.q) - 1, -1, -1):
        learner.before_step(step)
        first, next_values = row_of(estimates, step, 0, 0), tables.values[step + 1]
        last, backups = first + tables.q[step].size, estimates.backups
        least = back_up_rows(kernel, next_values, 1, estimates.centred, backups, first, last)
        _set_q(learner, step, rewards[first:last], backups[first:last], least)
        _set_values(tables.q[step], tables.values[step], value_clip)
        learner.after_step(step)


@inline
def _set_q(learner: Any, step: int, rewards: FloatArray, backups: FloatArray, least: float) -> None:
    """The kernel saw the next values less the `least` of them."""
    q, first = learner.tables.q[step].flat, row_of(learner.estimates, step, 0, 0)
    for pair in range(len(rewards)):
        worth = rewards[pair] + learner.bonus(step, first + pair) + (backups[pair] + least)
        q[pair] = learner.clip(step, worth, q[pair])


@inline
def _set_values(q: FloatArray, values: FloatArray, clip: float) -> None:
    for state in range(len(values)):
        best = q[state, 0]
        for action in range(1, q.shape[1]):
            best = max(best, q[state, action])
        values[state] = min(best, clip)
