"""Check exact interval planning against the model checker Storm, which shares no code with it.

uv run --with stormpy python -m verification.storm [NAME.tra ...]

For each interval model in PRISM's format, it also compares the chances of reaching each label.
"""

import re
import sys
import tempfile
from collections.abc import Callable
from fractions import Fraction
from itertools import groupby, product
from pathlib import Path
from typing import Any

import numpy as np

import exact_ucrl as eu


def interval_model(states: int, seed: int, unit: int = 64, successors: int = 10) -> tuple[Any, ...]:
    """lower[s, a, s'], upper and rewards in Fractions: multiples of 1/unit, with four actions."""
    generator = np.random.default_rng(seed)
    lower, upper = np.zeros((2, states, 4, states), dtype=object)
    for pair in np.ndindex(states, 4):
        reached = generator.choice(states, min(successors, states), replace=False)
        chances = generator.dirichlet(np.ones(len(reached)))
        centre = 1 + generator.multinomial(unit - len(reached), chances)
        for state, mass in zip(reached, centre.tolist(), strict=True):
            lower[pair][state] = Fraction(max(4 * mass // 5, 1), unit)  # Storm needs it above 0
            upper[pair][state] = Fraction(min(-(-6 * mass // 5), unit), unit)
    rewards = generator.integers(unit + 1, size=(states, 4)).astype(object) * Fraction(1, unit)
    return lower, upper, rewards


def storm_values(model: tuple[Any, ...], horizon: int, sense: str) -> Callable[[], list[Fraction]]:
    """Load a model into Storm. The function returned solves it for the first step's values."""
    lower, upper, rewards = model
    states, actions = rewards.shape
    lines = ["@type: MDP", "@parameters", "", "@reward_models", "r", "@nr_states", str(states)]
    lines += ["@nr_choices", str(states * actions), "@model"]
    for state in range(states):
        lines.append(f"state {state} [0]" + (" init" if state == 0 else ""))
        for action in range(actions):
            lines.append(f"\taction {action} [{rewards[state, action]}]")
            low, high = lower[state, action], upper[state, action]
            lines += [f"\t\t{to} : [{low[to]}, {high[to]}]" for to in np.flatnonzero(high)]
    return _checker(lines, states, f"Rmax=? [C<={horizon}]", sense)


def _checker(
    lines: list[str], states: int, formula: str, sense: str
) -> Callable[[], list[Fraction]]:
    import stormpy

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.drn"
        path.write_text("\n".join(lines) + "\n")
        loaded = stormpy.build_model_from_drn[stormpy.RationalInterval](str(path))
    modes, query = stormpy.UncertaintyResolutionMode, stormpy.parse_property(formula)
    mode = modes.ROBUST if sense == "min" else modes.COOPERATIVE

    def solve() -> list[Fraction]:
        result = stormpy.model_checking(loaded, query, uncertainty_resolution_mode=mode)
        return [Fraction(str(result.get_value(state))) for state in range(states)]

    return solve


def as_drn(path: Path) -> tuple[list[str], int, list[str]]:
    """PRISM's .tra and .lab in Storm's format, its states and its labels, by no reader of ours."""
    sizes, *moves = (line.split() for line in path.read_text().splitlines() if line[:1].isdigit())
    names, *marks = (
        line for line in path.with_suffix(".lab").read_text().splitlines() if line[:1].isdigit()
    )
    labels = re.findall(r'"(\w+)"', names)
    marked = {int(state): numbers.split() for state, numbers in (line.split(":") for line in marks)}
    lines = ["@type: MDP", "@parameters", "", "@reward_models", "", "@nr_states", sizes[0]]
    lines += ["@nr_choices", sizes[1], "@model"]
    for state, own in groupby(moves, lambda move: int(move[0])):
        lines.append(" ".join([f"state {state}", *(labels[int(k)] for k in marked.get(state, ()))]))
        for action, row in groupby(own, lambda move: move[1]):
            lines.append(f"\taction {action}")
            for _, _, target, bounds, *_ in row:
                low, high = map(Fraction, bounds.strip("[]").split(","))
                lines.append(f"\t\t{target} : [{low}, {high}]")
    return lines, int(sizes[0]), sorted({labels[int(k)] for own in marked.values() for k in own})


def reachability_differs(path: Path) -> bool:
    model, (lines, states, labels) = eu.load_interval_mdp(path), as_drn(path)
    worst = dict.fromkeys(("greedy", "lp", "exact"), 0.0)
    for label, horizon, sense in product(labels, (1, 5, 30), ("min", "max")):
        right = _checker(lines, states, f'Pmax=? [F<={horizon} "{label}"]', sense)()
        for method in worst:
            plan = eu.reachability(model.confidence, model.marked[label], horizon, sense, method)
            worst[method] = max(worst[method], float(np.abs(plan.values[0] - right).max()))
    print(f"{path.name}, labels {', '.join(labels)}: the largest differences are {worst}")
    return max(worst["greedy"], worst["exact"]) > 1e-12 or worst["lp"] > 1e-8


if __name__ == "__main__":
    different = sum(reachability_differs(Path(name)) for name in sys.argv[1:])
    for seed, (states, unit, horizon) in enumerate(
        [(1, 64, 3), (2, 10, 30), (7, 1000, 12), (30, 97, 20), (200, 64, 20), (50, 10**20 // 11, 8)]
    ):
        model = lower, upper, rewards = interval_model(states, seed, unit, min(10, unit // 2))
        for sense in ("min", "max"):
            plan = eu.extended_value_iteration(
                eu.IntervalSet(lower, upper), rewards, horizon, "exact", sense
            )
            equal = plan.values[0].tolist() == storm_values(model, horizon, sense)()
            different += not equal
            print(f"S={states}, H={horizon}, {sense}: {'the same' if equal else 'OTHER'} fractions")
    sys.exit(different > 0)
