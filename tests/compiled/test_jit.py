"""What compiled code may do, and when Python runs in its place."""

from typing import NamedTuple

import numba
import numpy as np
import pytest

from exact_ucrl.compiled.deferred import Runner
from exact_ucrl.compiled.jit import allocating, jit

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")


class Learner(NamedTuple):
    generator: np.random.Generator
    out: np.ndarray


def test_code_that_counts_no_references_may_call_a_function_that_allocates():
    @allocating
    def refill(learner):
        drawn = np.empty(len(learner.out))
        for at in range(len(drawn)):
            drawn[at] = learner.generator.random()
        for at in range(len(drawn)):
            learner.out[at] = drawn[-1 - at]

    @jit
    def loop(learner):
        for _ in range(2):
            refill(learner)

    learner = Learner(np.random.default_rng(0), np.zeros(3))
    loop(learner)
    assert learner.out.tolist() == np.random.default_rng(0).random(6)[:2:-1].tolist()


def new_routine():
    @jit
    def residue(x, y):
        return x * x - y  # not 0 if the two operations were fused

    return residue


def test_a_small_job_is_python_until_its_time_is_spent_and_has_the_same_bits(monkeypatch):
    routine, run = new_routine(), Runner(small=True)
    monkeypatch.setattr(Runner, "plain_seconds", 100.0)
    assert run.is_plain(routine, 0.1, 0.1 * 0.1) and run(routine, 0.1, 0.1 * 0.1) == 0
    Runner.plain_seconds = 0.0
    assert not run.is_plain(routine, 0.1, 0.1 * 0.1) and run(routine, 0.1, 0.1 * 0.1) == 0
    Runner.plain_seconds = 100.0
    assert not run.is_plain(routine, 0.1, 0.1)


def test_a_large_job_is_compiled_at_once(monkeypatch):
    monkeypatch.setattr(Runner, "plain_seconds", 100.0)
    assert not Runner(small=False).is_plain(new_routine(), 0.1, 0.1)
