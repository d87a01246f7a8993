"""What an episodic learner does unless it says otherwise.

A NamedTuple can inherit no method, so `with_defaults` gives it those that it lacks.
"""

from typing import Any, TypeVar

from exact_ucrl.agents.parts.estimates import count, row_of
from exact_ucrl.agents.parts.tables import choose

Learner = TypeVar("Learner", bound=type)


def plan(learner: Any, start: int) -> float:
    """No plan: the tables change only where the learner has been."""
    return 0.0


def act(learner: Any, step: int, state: int) -> int:
    """Be greedy in q."""
    return choose(learner.tables, step, state)


def observe(
    learner: Any, step: int, state: int, action: int, reward: float, next_state: int
) -> None:
    """Count the step."""
    estimates = learner.estimates
    count(estimates, row_of(estimates, step, state, action), state, reward, next_state)


def bonus(learner: Any, step: int, row: int) -> float:
    return 0.0


def clip(learner: Any, step: int, q: float, last_q: float) -> float:
    return q


def before_step(learner: Any, step: int) -> None:
    pass


def after_step(learner: Any, step: int) -> None:
    pass


def with_defaults(learner: Learner) -> Learner:
    for method in plan, act, observe, bonus, clip, before_step, after_step:
        if not hasattr(learner, method.__name__):
            setattr(learner, method.__name__, method)
    return learner
