"""The radius, and every method and layout of the L1 step, give what `reference.py` gives."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import exact_ucrl as eu
from exact_ucrl import reference
from tests.awkward import RADII, awkward_rows


@given(st.integers(0, 10**12), st.integers(1, 10**4), st.integers(1, 99), st.floats(1e-30, 0.999))
def test_the_radius_is_the_references(visits, states, actions, delta):
    arguments = visits, states, actions, delta
    assert eu.l1_radius(*arguments) == pytest.approx(reference.radius(*arguments), rel=1e-14)


@st.composite
def steps(draw):
    """Rows with zeros, at times more than fill a block, and values with ties and either sign."""
    generator = np.random.default_rng(draw(st.integers(0, 10**6)))
    rows, states = draw(st.sampled_from([1, 5, 19])), draw(st.integers(1, 14))
    radius = np.where(generator.random(rows) < 0.5, generator.choice(RADII, rows), 0.37)
    values = generator.normal(size=states).round(draw(st.sampled_from([0, 9])))
    return awkward_rows(generator, rows, states), radius, values


def expected(estimate, radius, values, sense):
    sign = 1 if sense == "max" else -1
    rows = zip(estimate, radius, strict=True)
    return np.array([sign * reference.greedy_step(p, sign * values, beta) for p, beta in rows])


SENSES = st.sampled_from(["max", "min"])
LAYOUTS = {
    "dense": eu.L1Set,
    "sparse": lambda p, radius: eu.L1Set(sparse.csr_array(p), radius),
    "full support": lambda p, radius: eu.L1Set(p, radius, support=np.ones(p.shape)),
    "sparse, full support": lambda p, radius: eu.L1Set(
        sparse.csr_array(p), radius, support=np.ones(p.shape)
    ),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@settings(max_examples=10)
@given(steps(), SENSES)
def test_each_method_gives_the_references_value(layout, case, sense):
    estimate, radius, values = case
    balls, right = LAYOUTS[layout](estimate, radius), expected(*case, sense)
    for method, tolerance in ("greedy", 1e-13), ("exact", 1e-13), ("lp", 1e-8):
        step = eu.optimistic_step(balls, values, method, sense)
        assert step.value.astype(float) == pytest.approx(right, abs=tolerance)
        assert step.distribution.astype(float) @ values == pytest.approx(right, abs=tolerance)


@given(steps(), SENSES)
def test_one_row_gives_the_references_value(case, sense):
    estimate, radius, values = case
    for p, beta, right in zip(estimate, radius, expected(*case, sense), strict=True):
        step = eu.optimistic_step(eu.L1Set(p, beta), values, sense=sense)
        for value, optimum in eu.l1_step(p, beta, values, sense), (step.value, step.distribution):
            assert (value, optimum @ values) == pytest.approx((right, right), abs=1e-13)


@pytest.mark.parametrize("repeated", [False, True])
def test_a_staged_set_gives_the_references_value(repeated):
    generator = np.random.default_rng(0)
    estimate = np.broadcast_to(awkward_rows(generator, 10, 5).reshape(5, 2, 5), (3, 5, 2, 5))
    radius, values = generator.random((3, 5, 2)), generator.random(5)
    step = eu.optimistic_step(eu.L1Set(estimate if repeated else estimate.copy(), radius), values)
    assert step.value.ravel() == pytest.approx(
        expected(estimate.reshape(-1, 5), radius.ravel(), values, "max"), abs=1e-13
    )


def test_a_model_large_enough_for_threads_and_prefetching_gives_the_references_value():
    generator = np.random.default_rng(0)
    estimate, values = generator.dirichlet(np.ones(300), 3600), generator.random(300)
    found = eu.optimistic_step(eu.L1Set(estimate, 0.3), values).value
    assert found[::97] == pytest.approx(expected(estimate[::97], [0.3] * 38, values, "max"), 1e-13)
