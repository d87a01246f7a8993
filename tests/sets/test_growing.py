"""A set that follows growing counts is the set that `from_counts` makes of them.

Their methods run here as the Python that they are. The agents' tests run them compiled.
"""

import numpy as np
import pytest

import exact_ucrl as eu
from exact_ucrl.compiled.kernels import back_up, callable_from_python, padded
from exact_ucrl.core.counts import count_table, new_counts
from exact_ucrl.sets.presets import PRESETS, family_of, preset_of


def observe(counts, visits, rows, successors, states, actions):
    for at, row in enumerate(rows):
        if visits[row] == 0:
            counts.forget(row, row // actions % states)
        counts.add(row, successors[at])
        visits[row] += 1
        counts.scale[row] = 1 / visits[row]


def step(growing, counts, learned, visits, model, values, centred, out, inside):
    for row in range(len(visits)):
        if learned[row]:
            growing.update_row(counts, row, visits[row])
        inside[row] = growing.row_holds(counts, row, model[row])
    kernel = callable_from_python(counts.kernel_of(growing), 1)
    return back_up(kernel, values, 1, centred, out, len(visits))


@pytest.mark.parametrize(
    ("name", "thin"), [*((name, False) for name in PRESETS), ("l1", True), ("kl", True)]
)
def test_each_preset_follows_staged_counts(name, thin):
    generator, mdp, preset = np.random.default_rng(0), eu.riverswim(4), PRESETS[name]
    known = np.arange(8) == 0
    learned, model = np.tile(~known, 3), np.tile(mdp.transitions.reshape(8, 4), (3, 1))
    rows = generator.choice(np.flatnonzero(learned)[:-2], 5000)
    successors = (generator.random((5000, 1)) > model[rows].cumsum(axis=1)[:, :-1]).sum(axis=1)
    counts, visits = new_counts(4, 2, thin, steps=3), np.zeros(24)
    growing = preset.growing(counts, learned, 0.1, 0.05, mdp.transitions)
    counts = counts.with_room(96)
    observe(counts, visits, rows, successors, 4, 2)
    values, out, inside = np.array([3.0, 0, 1, 7]), np.empty(padded(24)), np.empty(24, bool)
    with np.errstate(divide="ignore"):  # as in compiled code
        low = step(growing, counts, learned, visits, model, values, np.empty(4), out, inside)

    table = count_table(counts, visits, 4, thin, steps=3)
    fixed = preset.from_counts(table, 0.1, known=known, scale=0.05, support=mdp.transitions)
    assert out[:24] + low == pytest.approx(eu.optimistic_step(fixed, values).value.ravel())
    assert inside.tolist() == fixed.contains(model).ravel().tolist()
    assert family_of(fixed) == preset.family


@pytest.mark.parametrize("thin", [False, True])
def test_a_rows_mean_and_variance_survive_a_large_shift(thin):
    counts, values = new_counts(3, 6, thin).with_room(2), 1e9 + np.array([0.0, 7, 4])
    observe(counts, np.zeros(18), np.full(4, 17), np.array([0, 2, 0, 0]), 3, 6)
    assert (counts.mean(17, values), counts.variance(17, values)) == (1e9 + 1, 3)
    assert (counts.mean(6, values), counts.variance(6, values)) == (1e9 + 7, 0)


def test_sparse_counts_lose_nothing_as_entries_shift():
    generator, counts, visits = np.random.default_rng(0), new_counts(300, 4, True), np.zeros(1200)
    expected = np.zeros((1200, 300), int)
    for _ in range(4):
        rows, successors = generator.integers(1200, size=80), generator.integers(3, size=80)
        counts = counts.with_room(80)
        observe(counts, visits, rows, successors, 300, 4)
        np.add.at(expected, (rows, successors), 1)
    assert (counts.weights[: counts.starts[-1]] == 0).any()
    assert (count_table(counts, visits, 300, True).toarray() == expected).all()


def test_a_preset_goes_by_name_or_class_and_a_subclass_has_no_family():
    class Mine(eu.L1Set):
        pass

    assert preset_of(eu.KLSet) is preset_of("kl") and family_of(Mine([1], 0)) is None
    for wrong in "l2", Mine:
        with pytest.raises(eu.InputError, match="not one of"):
            preset_of(wrong)
