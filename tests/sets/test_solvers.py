import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import exact_ucrl as eu
from exact_ucrl.sets import lp

BALL = eu.L1Set([[[0.5, 0.5]], [[0.25, 0.75]]], 0.2)


def test_without_ecos_the_default_is_clarabel_and_results_say_so(monkeypatch):
    monkeypatch.setattr(lp, "has_ecos", lambda: False)
    assert eu.optimistic_step(BALL, [0, 1], "lp").solver == "CLARABEL"
    assert eu.extended_value_iteration(BALL, [[0], [1]], 2, "lp").solver == "CLARABEL"
    assert eu.optimistic_step(BALL, [0, 1]).solver is None
    with pytest.raises(eu.InputError, match="ECOS is not installed: choose CLARABEL or HIGHS"):
        eu.optimistic_step(BALL, [0, 1], "lp", solver="ecos")


@pytest.mark.parametrize("solver", ["HIGHS", "ECOS", "CLARABEL"])
def test_a_status_that_cvxpy_does_not_list_leaves_the_row_to_a_second_solver(solver, monkeypatch):
    from cvxpy.reductions.solvers.defines import SOLVER_MAP_CONIC, SOLVER_MAP_QP

    if solver == "ECOS" and not lp.has_ecos():
        pytest.skip("ECOS is not installed")
    for adapters in SOLVER_MAP_CONIC, SOLVER_MAP_QP:
        if solver in adapters:
            monkeypatch.setattr(type(adapters[solver]), "STATUS_MAP", {})
    step = eu.optimistic_step(BALL, [0, 1], "lp", solver=solver)
    assert step.fallbacks == 2 and step.value.ravel() == pytest.approx([0.6, 0.85])


@pytest.mark.skipif(not lp.has_ecos(), reason="ECOS is not installed")
def test_ecos_is_the_default_and_ctrl_c_still_works_after_it_ran_in_threads():
    rows = np.random.default_rng(0).dirichlet(np.ones(40), 20)

    def step(row):
        return eu.optimistic_step(eu.L1Set(rows, 0.3), rows[row % 20], "lp").solver

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(step, range(40))) == {"ECOS"}
    with pytest.raises(KeyboardInterrupt):
        signal.raise_signal(signal.SIGINT)
