"""The disk cache is never stale, holds no user's code, and can only ever cost a compile."""

import os
import subprocess
import sys
from typing import NamedTuple

import numba
import numpy as np
import pytest

from exact_ucrl.compiled import cache, jit, kernels, simd

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="nothing is compiled")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "folder", lambda: tmp_path / "cache")
    return tmp_path / "cache"


def compiled(factor=2, module="exact_ucrl.example"):
    """A fresh dispatcher, as in a new process, of a function whose callee reads a constant."""
    space = {"__name__": module, "FACTOR": factor}
    exec("def callee(x): return FACTOR * x\ndef caller(x): return callee(x)", space)
    jit.inline(space["callee"])
    return jit.jit(space["caller"])


def hits(function):
    return sum(function.stats.cache_hits.values())


def test_code_is_loaded_until_something_that_it_reaches_changes(folder):
    assert compiled()(5) == 10
    same, changed = compiled(), compiled(factor=3)
    assert (same(5), hits(same)) == (10, 1)
    assert (changed(5), hits(changed)) == (15, 0)


def test_only_a_run_that_waits_for_the_compiler_says_so_and_once(folder, caplog):
    for factors, messages in ((2, 3), 1), ((2,), 0):
        cache._announce_compiling.cache_clear()
        caplog.clear()
        for factor in factors:
            compiled(factor)(5)
        assert caplog.text.count("compiling") == messages


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-9], lambda b: b[:-1] + b"?"])
def test_a_damaged_file_is_compiled_again_and_replaced(folder, damage):
    compiled()(5)
    (file,) = folder.iterdir()
    file.write_bytes(damage(file.read_bytes()))
    second, third = compiled(), compiled()
    assert (second(5), hits(second), third(5), hits(third)) == (10, 0, 10, 1)


def test_a_cache_that_cannot_be_written_costs_a_compile(folder):
    folder.write_text("a file where the folder should be")
    assert compiled()(5) == 10


def test_if_numbas_internals_move_only_the_cache_is_lost(folder, monkeypatch):
    monkeypatch.delattr("numba.core.compiler.CompileResult._reduce")
    monkeypatch.delattr("numba.core.compiler.CompileResult._rebuild")
    assert compiled()(5) == 10 and not folder.exists()


def test_a_users_function_is_not_stored(folder):
    assert compiled(module="mine")(5) == 10 and not folder.exists()


def users_kernel(constant):
    class Mine(NamedTuple):
        unused: np.ndarray

        def prepare(self, values):
            pass

        def fill(self, values, out, first, last):
            for row in range(first, last):
                out[row] = constant

    return jit.distinct(Mine(np.zeros(1)))


def test_a_users_kernel_is_neither_stored_nor_stale_when_defined_again(folder):
    out = np.zeros(simd.LANES)
    for constant in 1.0, 7.0:
        kernels.Threaded(users_kernel(constant), 1).fill(np.ones(2), out, 0, 2)
        assert out[0] == constant
    assert not folder.exists()


JOBS = """
from exact_ucrl.cli import main

for job in (
    "verify fork --samples 100",
    "run --agent ucrl --agent ucbvi --agent psrl --episodes 5 --seeds 1 --horizon 4",
    "run --agent ucrl2 --agent kl-ucrl --steps 50 --seeds 1",
):
    try:
        main(job.split())
    except SystemExit as stop:
        assert not stop.code, job
"""


def test_commands_run_as_plain_python(tmp_path):
    done = subprocess.run(
        [sys.executable, "-c", JOBS],
        env=os.environ | {"NUMBA_DISABLE_JIT": "1"},
        cwd=tmp_path,
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (0, "")
