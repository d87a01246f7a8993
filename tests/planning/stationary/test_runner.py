import numba
import pytest

from exact_ucrl.compiled.deferred import Runner
from exact_ucrl.compiled.jit import jit

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")


def test_only_a_small_job_runs_as_python_and_only_until_the_seconds_are_spent(monkeypatch):
    routine, run = jit(lambda x, square: x * x - square), Runner(small=True)
    monkeypatch.setattr(Runner, "plain_seconds", 100.0)
    assert not Runner(small=False).is_plain(routine, 0.1, 0.1)
    assert run(routine, 0.1, 0.1 * 0.1) == 0 and not routine.signatures
    Runner.plain_seconds = 0.0
    assert run(routine, 0.1, 0.1 * 0.1) == 0 and routine.signatures
    Runner.plain_seconds = 100.0
    assert not run.is_plain(routine, 0.1, 0.1)
