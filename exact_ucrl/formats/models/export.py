"""A model as PRISM and Storm export it, whatever the files that it came in."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.core.errors import InputError
from exact_ucrl.formats.models.lines import Lines
from exact_ucrl.formats.tables.table import Table
from exact_ucrl.formats.tables.text import quoted
from exact_ucrl.models.mdp import MDP


def require_type(path: Path, name: str) -> None:
    """Refuse a type of model other than an MDP or a Markov chain, with or without intervals."""
    if name.upper() not in ("MDP", "DTMC", "IMDP", "IDTMC"):
        raise InputError(
            f"{path} is a model of type {quoted(name)}; export it as an MDP or a DTMC. Models in "
            "continuous time or with hidden states are not read"
        )


def choose_structure(path: Path, names: Mapping[int, str], wanted: int | str | None) -> int:
    """The number of the reward structure that `wanted` numbers or names."""
    for number, name in names.items():
        if wanted is not None and str(wanted) in (str(number), name):
            return number
    listed = ", ".join(f"{k} ({quoted(name)})" if name else str(k) for k, name in names.items())
    if wanted is not None:
        raise InputError(
            f"{path} has no reward structure {quoted(wanted)}; it has {listed or 'no numbered one'}"
        )
    raise InputError(
        f"{path} has the reward structures {listed}; choose one, as in "
        f"{path.name}:reward_structure={min(names)} (or --reward-structure on verify)"
    )


@dataclass(frozen=True)
class Export:
    """`table` has each line's `probability`, or else its `lower` and `upper` bound."""

    table: Table
    lines: Lines
    pair_rewards: FloatArray  # [s, a], or [s, 1] if they are the state's
    line_rewards: FloatArray | None
    marked: dict[str, IntArray]

    @property
    def initial(self) -> int | FloatArray:
        """The state labelled `init`, or the uniform distribution if there are several."""
        starts = np.unique(self.marked.get("init", np.empty(0, np.int64)))
        if len(starts) <= 1:
            return int(starts.sum())
        return np.bincount(starts, minlength=self.lines.shape[0]) / len(starts)

    def rewards(self, probability: FloatArray) -> FloatArray:
        """A step earns the reward of its state and choice, plus that of its transition."""
        total = self.pair_rewards
        if self.line_rewards is not None:
            total = total + self.lines.mean(self.line_rewards, probability)
        return np.where(self.lines.available, total, 0.0)

    def model(self, horizon: int) -> MDP:
        if "probability" not in self.table:
            raise InputError(
                f"{self.table.source} is an interval MDP, with [lower,upper] in place of "
                "probabilities; read it with exact_ucrl.load_interval_mdp"
            )
        is_chain = self.lines.shape[1] == 1
        hint = "; if they are rates, this is a CTMC, which is not read" if is_chain else ""
        probability = self.lines.normalised(self.table.probabilities(), hint)
        rewards = self.rewards(probability)
        return self.lines.model(
            probability, rewards, horizon, initial=self.initial, marked=self.marked
        )
