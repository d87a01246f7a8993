import pytest

from exact_ucrl.planning import recursion, settle


@pytest.fixture(autouse=True)
def loops_in_python(monkeypatch):
    """Plan as for a large model, with the compiled step alone, and compile no loop for each kernel.

    The planners' own tests run the compiled loops.
    """
    for module in recursion, settle:
        monkeypatch.setattr(module, "THREADED_FROM", 0)
