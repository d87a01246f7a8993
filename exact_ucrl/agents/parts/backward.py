"""The backward pass that every planning learner shares. For h = H − 1, …, 0:

    Q_h(s, a) = clip(r(s, a) + b + K(V_{h+1})(s, a)),   V_h(s) = max_a Q_h(s, a).

The learner supplies the bonus b and the clip. The kernel K is the expectation under the estimate or
under a drawn model, or the optimistic step over a confidence set.
"""

from typing import Any, Protocol

from exact_ucrl.agents.parts.estimates import row_of
from exact_ucrl.agents.parts.tables import choose_everywhere
from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.compiled.jit import inline, method
from exact_ucrl.compiled.kernels import back_up_rows


class Planner(Protocol):
    """What the pass asks of a learner, beside its `tables` and `estimates`."""

    @method
    def bonus(self, step: int, row: int) -> Any:
        """b. The values of the next step are final by now."""

    @method
    def clip(self, step: int, q: float, last_q: float) -> Any:
        """What becomes of a new Q at this step, which was `last_q` in the last plan."""


@inline
def backward_pass(learner: Any, kernel: Any, rewards: FloatArray, value_clip: float) -> None:
    """Set q, the values and the policy. `rewards` goes by row, and V is at most `value_clip`."""
    for step in range(len(learner.tables.q) - 1, -1, -1):
        backward_step(learner, kernel, rewards, value_clip, step)
    choose_everywhere(learner.tables)


@inline
def backward_step(
    learner: Any, kernel: Any, rewards: FloatArray, value_clip: float, step: int
) -> None:
    """One step of `backward_pass`, for q and the values alone."""
    tables, estimates = learner.tables, learner.estimates
    q, next_values = tables.q[step], tables.values[step + 1]
    first = row_of(estimates, step, 0, 0)
    last = first + q.size
    least = back_up_rows(kernel, next_values, 1, estimates.centred, estimates.backups, first, last)
    paid, ahead, worths = rewards[first:last], estimates.backups[first:last], q.flat
    for pair in range(q.size):
        worth = paid[pair] + learner.bonus(step, first + pair) + (ahead[pair] + least)
        worths[pair] = learner.clip(step, worth, worths[pair])
    for state in range(len(q)):
        best = q[state, 0]
        for action in range(1, q.shape[1]):
            best = max(best, q[state, action])
        tables.values[step, state] = min(best, value_clip)
