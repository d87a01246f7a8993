"""The fast planners give the q of `exact_ucrl.reference`, which itself passes the audit."""

import ast
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import exact_ucrl as eu
from exact_ucrl import reference
from tests.awkward import RADII, awkward_rows


@st.composite
def problems(draw):
    states, actions = draw(st.integers(1, 20)), draw(st.integers(1, 3))
    generator = np.random.default_rng(draw(st.integers(0, 2**32)))
    estimate = awkward_rows(generator, states * actions, states).reshape(states, actions, states)
    radius = generator.choice(draw(st.sampled_from([RADII, [1e-3, 0.02]])), (states, actions))
    rewards = generator.integers(9, size=(states, actions)) / 8
    return estimate, radius, rewards, draw(st.integers(1, 7))


@given(problems(), st.sampled_from(["greedy", "exact"]), st.booleans())
def test_the_planners_give_the_references_q(problem, method, is_sparse):
    estimate, radius, rewards, horizon = problem
    rows = sparse.csr_array(estimate.reshape(-1, len(estimate))) if is_sparse else estimate
    balls = eu.L1Set(rows, radius)
    for name in ("extended_value_iteration", "ucbvi"):
        q = getattr(eu, name)(balls, rewards, horizon, method=method).q.astype(float)
        assert q == pytest.approx(getattr(reference, name)(*problem), abs=1e-12)


@given(problems())
def test_the_references_two_steps_agree(problem):
    estimate, radius, rewards, _ = problem
    step = estimate[0, 0], rewards[:, 0], radius[0, 0]
    assert reference.lp_step(*step) == pytest.approx(reference.greedy_step(*step), abs=1e-7)


def test_an_unvisited_row_may_go_anywhere():
    step = np.zeros(3), np.array([1.0, 5, 2]), reference.radius(0, 3, 1, 0.05)
    assert reference.greedy_step(*step) == 5 == pytest.approx(reference.lp_step(*step))


@pytest.mark.parametrize(("name", "target"), [("greedy_step", "step"), ("ucbvi", "ucbvi")])
def test_the_reference_passes_the_audit(name, target):
    assert eu.audit(getattr(reference, name), target).verdict == "equal"


def test_the_reference_can_be_copied_out():
    tree = ast.parse(Path(reference.__file__).read_text("utf-8"))
    imports = [node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom)]
    names = {getattr(node, "module", node.names[0].name).split(".")[0] for node in imports}
    assert names == {"cvxpy", "numpy", "typing"}
