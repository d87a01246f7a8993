import numpy as np
import pytest

import exact_ucrl as eu
from exact_ucrl.learning import bounds


@pytest.mark.parametrize(
    ("name", "small", "river"),
    [
        ("printed", 3991, 7_399_361),
        ("A", 7481, 13_666_724),
        ("B", 374, 2_806_972),
        ("C", 3770, 7_285_482),
    ],
)
def test_each_bound_starts_to_say_something_where_it_should(name, small, river):
    optimal = 3.3972639591508393  # RiverSwim at H = 20
    for shape, first, worst in [((2, 2, 2), small, 2), ((6, 2, 20), river, optimal)]:
        episodes = np.array([first - 1, first])
        below = bounds.THEOREMS[name].bound(*shape, episodes, 0.05) < worst * episodes
        assert below.tolist() == [False, True]


def test_only_the_repaired_constant_bounds_the_radius():
    visits = np.arange(1, 20_001)
    needed = (eu.l1_radius(visits, 6, 2, 0.05) * np.sqrt(visits)).max()
    setting = (6, 2, 20, 1000, 0.05)
    assert bounds.printed_constant(*setting) < needed <= bounds.repaired_constant(*setting) + 1e-12
