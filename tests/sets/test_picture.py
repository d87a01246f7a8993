import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import exact_ucrl as eu

CORNERS = np.array([[0, 0], [1, 0], [0.5, 3**0.5 / 2]])
ESTIMATE, VALUES = np.array([0.45, 0.3, 0.25]), [0, 1, 3]


def drawn(axes, label):
    """What the picture shows under this label, as distributions."""
    (artist,) = (a for a in axes.get_children() if str(a.get_label()).startswith(label))
    points = artist.get_xy() if hasattr(artist, "get_xy") else artist.get_xydata()
    rest = points @ np.linalg.inv(CORNERS[1:])
    return np.column_stack([1 - rest.sum(axis=1), rest])


@pytest.mark.parametrize(
    ("confidence", "method"),
    [
        (eu.L1Set(ESTIMATE, 0.4), "exact"),
        (eu.L1Set(ESTIMATE, 0.0), "greedy"),
        (eu.L1Set([0.5, 0.5, 0], 0.4, support=True), "lp"),
        (eu.IntervalSet([0.3, 0.1, 0.1], [0.6, 0.5, 0.35]), "greedy"),
        (eu.KLSet(ESTIMATE, 0.15), "greedy"),
        (eu.WeightedL1Set(ESTIMATE, 0.5, [1, 0.5, 2]), "greedy"),
        (eu.ConvexSet(lambda p, centre: [cp.norm(p - centre) <= 0.35], ESTIMATE), "lp"),
    ],
)
def test_the_outline_is_the_set_and_the_star_is_the_optimum(confidence, method):
    step = eu.optimistic_step(confidence, VALUES, method, "min")
    (axes,) = step.plot().axes
    assert drawn(axes, "minimiser")[0] == pytest.approx(step.distribution.astype(float))
    assert drawn(axes, "equal p·v") @ VALUES == pytest.approx(float(step.value))
    for values in np.random.default_rng(0).random((4, 3)):
        reach = eu.optimistic_step(confidence, values, method).value
        assert (drawn(axes, "the set") @ values).max() == pytest.approx(float(reach), abs=1e-3)


def test_each_available_row_is_drawn_unless_one_is_chosen(tmp_path):
    rows, available = sparse.csr_array(eu.riverswim(3).transitions.reshape(6, 3)), np.ones((3, 2))
    available[0, 0] = 0
    step = eu.optimistic_step(eu.L1Set(rows, 0.2, available), [1, 1, 1])
    assert len(step.plot().axes) == 5
    for row in 3, (1, 1):
        (axes,) = step.plot(row=row).axes
        assert drawn(axes, "estimate") == pytest.approx(rows[[3]].toarray())
    step.plot(tmp_path / "step.svg", row=3)
    assert "row[1, 1]" in (tmp_path / "step.svg").read_text("utf-8")


@pytest.mark.parametrize(
    ("shape", "options", "message"),
    [
        ((4,), {}, "for 3 states, not for 4"),
        ((3, 5, 3), {}, r"15 rows, with shape \(3, 5\); choose a `row`"),
        ((3, 5, 3), {"row": (1, 5)}, "the most allowed is 4"),
        ((3,), {"kind": "ball"}, "not one of simplex"),
        ((3,), {"path": "step.gif"}, "must end in"),
    ],
)
def test_what_cannot_be_drawn_is_refused(shape, options, message):
    ball = eu.L1Set(np.full(shape, 1 / shape[-1]), 0.1)
    with pytest.raises(eu.InputError, match=message):
        eu.optimistic_step(ball, np.arange(shape[-1])).plot(**options)
