"""Every set of ours passes `check_set`, and each of its checks fails on a broken set."""

import tracemalloc

import cvxpy as cp
import numpy as np
import pytest
from scipy import sparse

import exact_ucrl as eu
from exact_ucrl.sets import contract


@pytest.fixture(autouse=True)
def fewer_values(monkeypatch):
    """`python -m verification.sets` tries them under every scale and shift."""
    monkeypatch.setattr(contract, "_SCALES_AND_SHIFTS", [(-3, 1e6)])


def dense(estimate):
    return estimate.toarray() if sparse.issparse(estimate) else estimate


def like(estimate, table):
    return sparse.csr_array(table) if sparse.issparse(estimate) else table


def noise(estimate):
    return np.random.default_rng(0).integers(3, size=(2, *estimate.shape))


def supported(estimate, radius):
    support = (dense(estimate) > 0) | (noise(estimate)[0] == 0)
    return eu.L1Set(estimate, radius, support=like(estimate, support))


def box(estimate, radius):
    below, above = radius[:, None] * noise(estimate)
    ends = np.clip([dense(estimate) - below, dense(estimate) + above], 0, 1)
    return eu.IntervalSet(*(like(estimate, end) for end in ends))


def wasserstein(estimate, radius):
    """Costs with ties and free moves, and no symmetry."""
    states = estimate.shape[1]
    costs = np.random.default_rng(1).choice([0, 0.1, 0.3, 0.3, 1, 2.5], (states, states))
    return eu.WassersteinSet(estimate, radius, costs * (1 - np.eye(states)))


def weighted(estimate, radius):
    return eu.WeightedL1Set(estimate, radius, np.resize([0.1, 3, 1, 1], estimate.shape[1]))


@pytest.mark.parametrize("make", [eu.L1Set, supported, box, weighted])
def test_each_polyhedral_set_keeps_the_contract(make):
    assert eu.check_set(make).methods == ("exact", "greedy", "lp")


def test_the_wasserstein_ball_keeps_the_contract():
    generator = np.random.default_rng(0)
    estimate = generator.dirichlet(np.ones(6), 4) * [1, 1, 0, 1, 1, 0]
    estimate, radius = estimate / estimate.sum(axis=1)[:, None], [0, 0.01, 0.2, np.inf]
    forms = (wasserstein(form(estimate), radius) for form in (np.array, sparse.csr_array))
    values = [generator.random(6) * 1e9, generator.integers(3, size=6) + 1e6, np.zeros(6)]
    assert eu.check_set(*forms, values=values).methods == ("exact", "greedy", "lp")


def test_sets_with_fewer_methods_keep_the_contract():
    assert eu.check_set(eu.KLSet).methods == ("greedy", "lp")
    ball = eu.ConvexSet(lambda p, centre: [cp.norm(p - centre) <= 0.1], [0.3, 0.5, 0.2])
    assert "no other to agree with" in str(eu.check_set(ball, values=[3, -1, 0]))


def test_a_staged_set_keeps_the_contract():
    mdp = eu.riverswim(3)
    counts = np.stack([eu.sample_counts(mdp, samples) for samples in (0, 300)])
    thin = [sparse.csr_array(step.reshape(6, 3)) for step in counts]
    forms = (eu.ChernoffSet.from_counts(form) for form in (counts, thin))
    assert eu.check_set(*forms, values=[1, 5, 2]).sets == 2


class SmallKernel(eu.L1Set):
    def kernel(self):
        return super().kernel()._replace(movable=self._movable / 2)


class SmallGreedy(SmallKernel):
    def maximisers(self, values):
        return eu.L1Set(self.estimate, self.radius / 2).maximisers(values)


class LargeOptimum(eu.L1Set):
    def maximisers(self, values):
        return eu.L1Set(self.estimate, self.radius * 2).maximisers(values)


class HoldsAll(eu.L1Set):
    def holds(self, model, tolerance):
        return np.ones(self.count, dtype=bool)


class LooseBound(eu.L1Set):
    def lp_bound(self, rows, values, duals):
        return np.full(len(rows), values.max() + 1)


class IgnoresMass(eu.L1Set):
    def constraints(self, x, mass, *parameters):
        return super().constraints(x, np.ones(mass.shape), *parameters)


class SortsOnce(eu.L1Set):
    class Kernel:
        def __init__(self, ball):
            self.ball, self.optimum = ball, None

        def prepare(self, values):
            if self.optimum is None:
                self.optimum = self.ball.maximisers(values)

        def fill(self, values, out, first, last):
            out[first:last] = (self.optimum @ values)[first:last]

        def maximisers(self, values):
            return self.ball.maximisers(values)

    def kernel(self):
        return self.Kernel(self)


@pytest.mark.parametrize(
    ("broken", "check"),
    [
        (SmallKernel, "attained"),
        (SmallGreedy, "agree"),
        (LargeOptimum, "feasible"),
        (HoldsAll, "optimal"),
        (LooseBound, "solves"),
        (IgnoresMass, "scales"),
        (SortsOnce, "reusable"),
    ],
)
def test_a_broken_set_fails_the_check_for_its_fault(broken, check):
    with pytest.raises(AssertionError, match=f"^{check}: .*values=") as failure:
        eu.check_set(broken([[0.5, 0.25, 0.25]], 0.3), values=[[1, 2, 3], [3, 1, 2]])
    assert failure.value.check == check


def test_a_sparse_form_that_is_another_set_is_found():
    with pytest.raises(AssertionError, match=r"^agree: .*sparse L1Set"):
        eu.check_set(lambda p, radius: eu.L1Set(p, 0.2 if sparse.issparse(p) else 0.1))


def test_a_set_that_gives_the_wrong_step_is_found():
    class AlwaysFirst(eu.L1Set):
        def stage(self, step):
            return super().stage(0)

    with pytest.raises(AssertionError, match=r"^stages: in row 2"):
        eu.check_set(AlwaysFirst(np.full((2, 2, 1, 2), 0.5), [[[0]], [[0.5]]]), values=[0, 1])


@pytest.mark.parametrize(
    "make",
    [
        lambda p: eu.L1Set(p, 0.2),
        lambda p: eu.L1Set(p, 0.2, support=True),
        lambda p: eu.KLSet(p, 0.2),
        lambda p: eu.IntervalSet(p / 2, p.sqrt()),
        lambda p: eu.WeightedL1Set(p, 0.2, np.linspace(1, 2, p.shape[1])),
    ],
)
def test_sparse_rows_take_memory_in_proportion_to_their_entries(make):
    estimate = eu.random_sparse_mdp(3000, 2, successors=3).transitions

    def step():
        confidence = make(estimate)
        optima = eu.optimistic_step(confidence, np.sqrt(np.arange(3000))).distribution
        assert confidence.contains(optima).all()

    step()  # the compiler's memory does not count
    tracemalloc.start()
    step()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * estimate.nnz
