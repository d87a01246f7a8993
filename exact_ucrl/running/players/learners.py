"""Starting a built-in learner, and calling compiled code on it."""

import functools
from collections.abc import Callable
from typing import Any, Self

import numba

from exact_ucrl.agents.base import Algorithm
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.jit import jit

_compiled = functools.cache(jit)


def start(algorithm: Algorithm, problem: Problem) -> tuple[Any, float, float]:
    """A new learner, and the `low` and `span` for which it sees a reward r as (r − low)/span."""
    if not algorithm.normalised:
        return algorithm.start(problem), 0.0, 1.0
    low, high = problem.reward_range
    return algorithm.start(problem.normalised()), low, high - low


class Call:
    """Calls `function(learner, ...)`: compiled if the learner is a tuple, and else as Python.

    The arguments must keep the types of the first call. numba would look those up every time,
    which takes longer than a plan, since a learner holds a random generator.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self._resolved: Callable[..., Any] | None = None

    def __call__(self, learner: object, *arguments: object) -> Any:
        if self._resolved is None:
            call: Any = _compiled(self.function) if isinstance(learner, tuple) else self.function
            if hasattr(call, "compile"):
                call = call.compile(tuple(map(numba.typeof, (learner, *arguments))))
            self._resolved = call
        return self._resolved(learner, *arguments)

    def __reduce__(self) -> tuple[type[Self], tuple[Callable[..., Any]]]:
        return type(self), (self.function,)
