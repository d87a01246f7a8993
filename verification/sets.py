"""Run `check_set` on every family of sets, over many seeds and larger rows than the tests use.

python -m verification.sets [SEEDS]
"""

import sys
from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

import exact_ucrl as eu


def families(generator: np.random.Generator) -> Iterator[tuple[str, list[Any]]]:
    """Each family's name, and one set of it in dense and in sparse form."""
    states, rows = int(generator.choice([2, 3, 5, 9, 20])), int(generator.choice([1, 4, 18]))
    shape = rows, states
    weights = generator.dirichlet(np.full(states, generator.choice([0.1, 1])), rows)
    weights *= generator.random(shape) < 0.7
    weights[np.arange(rows), generator.integers(states, size=rows)] += 0.1
    p = weights / weights.sum(axis=1, keepdims=True)
    radius = generator.choice([0, 1e-9, 1e-3, 0.05, 0.3, 1, 5, np.inf], rows)
    support = (p > 0) | (generator.random(shape) < 0.3)
    below, above = np.minimum(radius, 1)[:, None] * generator.integers(3, size=(2, *shape))
    lower, upper = np.clip([p - below, p + above], 0, 1)
    unit = generator.choice([1e-6, 1, 1e6])
    costs = generator.choice([0, 0.01, 0.5, 1, 1, 3], (states, states)) * (1 - np.eye(states))
    line = np.abs(np.arange(states) - np.arange(states)[:, None])
    sizes = generator.choice([0.01, 1, 1, 2.5], states)
    for name, make in {
        "L1": lambda form: eu.L1Set(form(p), radius),
        "support": lambda form: eu.L1Set(form(p), radius, support=form(support)),
        "interval": lambda form: eu.IntervalSet(form(lower), form(upper)),
        "KL": lambda form: eu.KLSet(form(p), radius),
        "Wasserstein": lambda form: eu.WassersteinSet(form(p), unit * radius, unit * costs),
        "Wasserstein on a line": lambda form: eu.WassersteinSet(form(p), radius, line),
        "weighted L1": lambda form: eu.WeightedL1Set(form(p), unit * radius, unit * sizes),
    }.items():  # fmt: skip
        yield name, [make(np.array), make(sparse.csr_array)]


def check_transport_plans() -> None:
    """The tests compile the planner's loop for the presets alone."""
    mdp, line = eu.riverswim(4), np.abs(np.arange(4) - np.arange(4)[:, None])
    for rows in mdp.transitions, sparse.csr_array(mdp.transitions.reshape(8, 4)):
        for ball in eu.WassersteinSet(rows, 0.3, line), eu.WeightedL1Set(rows, 0.3, [1, 2, 1, 3]):
            exact = eu.extended_value_iteration(ball, mdp.rewards, 5, "exact").q.astype(float)
            found = eu.extended_value_iteration(ball, mdp.rewards, 5).q
            assert np.abs(found - exact).max() < 1e-13, ball


if __name__ == "__main__":
    check_transport_plans()
    steps = faults = 0
    for seed in range(int(sys.argv[1]) if len(sys.argv) > 1 else 30):
        generator = np.random.default_rng(seed)
        for name, forms in families(generator):
            values = generator.integers(generator.choice([3, 1000]), size=forms[0].states)
            try:
                steps += eu.check_set(*forms, values=values * generator.choice([1e-9, 0.1])).steps
            except AssertionError as fault:
                faults += 1
                print(f"seed {seed}, {name}: {fault}")
    print(f"{steps:,} steps, {faults} faults")
    sys.exit(faults > 0)
