"""Broken copies of an agent's file, and the problem that an agent is told."""

import dataclasses
import inspect
import re
import sys
import types

import pytest

import exact_ucrl as eu
from exact_ucrl.agents.base import with_room
from exact_ucrl.compiled.kernels import callable_from_python
from exact_ucrl.core.counts import DenseCounts


class PythonCounts(DenseCounts):
    def expectation(self):
        return callable_from_python(super().expectation(), 0)

    def kernel_of(self, growing):
        return callable_from_python(DenseCounts(*self).kernel_of(growing), 0)


def in_python(part):
    """A learner whose methods Python can call."""
    if isinstance(part, DenseCounts):
        return PythonCounts(*part)
    return part._make(map(in_python, part)) if hasattr(part, "_fields") else part


def uncompiled(agent):
    """An `eu.Agent` whose learner runs as Python, to hold beside the compiled one of `learn`."""
    driver = agent._driver
    driver._learner = in_python(driver._learner)
    driver._plan, driver._learn_from = driver._plan.function, driver._learn_from.function
    return agent


def mutated(module, right, wrong):
    """A copy of a module with one piece of its text replaced, and nothing to compile."""
    source = inspect.getsource(module)
    if source.count(right) != 1:
        raise LookupError(f"{right!r} does not stand once in {module.__name__}")
    copy = sys.modules["mutant"] = types.ModuleType("mutant")
    exec(re.sub(r"@(jit|allocating)\n", "", source.replace(right, wrong)), vars(copy))
    return copy


def learner_of(agent, problem, mutation=None):
    """A learner for Python to call, whose counts have room for a short run."""
    if mutation:
        module = mutated(inspect.getmodule(type(agent)), *mutation)
        agent = getattr(module, type(agent).__name__)(**dataclasses.asdict(agent))
    return in_python(with_room(agent.start(problem), 1000))


def problem_of(mdp, scale=1.0, **options):
    class ToldError(Exception):
        pass

    def make(problem):
        raise ToldError(problem)

    with pytest.raises(Exception) as caught:
        eu.learn(mdp, make, **options)
    told = caught.value.__cause__ or caught.value
    return dataclasses.replace(told.args[0], scale=scale)
