import pytest

from exact_ucrl.compiled.kernels import DenseExpectation, SparseExpectation
from exact_ucrl.planning import recursion
from exact_ucrl.sets.l1.greedy import DenseGreedy


@pytest.fixture(autouse=True)
def few_compiled_loops(monkeypatch):
    """Compile the backward recursion for three kernels. The others run as for a large model."""
    kinds = DenseExpectation, SparseExpectation, DenseGreedy
    monkeypatch.setattr(recursion, "is_compiled", lambda kernel: isinstance(kernel, kinds))
