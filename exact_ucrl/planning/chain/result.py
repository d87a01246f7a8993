"""What `relaxation_chain` returns, with its text."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from exact_ucrl.compiled.arrays import FloatArray
from exact_ucrl.core import validation
from exact_ucrl.models.mdp import MDP
from exact_ucrl.output.figures import save_figure
from exact_ucrl.planning.chain import pictures
from exact_ucrl.planning.chain.links import STAGED
from exact_ucrl.planning.chain.methods import Comparison
from exact_ucrl.planning.chain.verdicts import Check, Link, Place, overall
from exact_ucrl.planning.extended import ExtendedPlan
from exact_ucrl.planning.stationary import StationaryPlan
from exact_ucrl.sets.l1.ball import L1Set

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

_SIGNS = {"strict": "<", "equal": "=", "undecided": "≤"}
_MEANINGS = {
    "<": "strictly below",
    "=": "equal to within {tolerance:.2g}",
    "≤": "not above, and not shown to be strict or equal",
    ">": "strictly above",
    "?": "order not shown",
    "!": "violated",
}


@dataclass(frozen=True, eq=False)
class Chain:
    """The four values at the start, and what was checked.

    Attributes
    ----------
    optimal : float or None
        v*. Without a true model it is None, as is `covered`, and the first link is left out.
    covered : bool or None
        Whether the true model is in the set.
    ucrl : StationaryPlan
        The bracket on UCRL's value.
    extended, ucbvi : float
    plan : ExtendedPlan
        The greedy plan. `plan.models[h]` is its optimistic model at step h.
    confidence : L1Set
    start : array
        The distribution of the start state.
    lp, exact, reference : Comparison
        Each method's own extended `.value`, and how many rows it checked. The third is
        `exact_ucrl.reference`.
    links : tuple of Link
    checks : tuple of Check
    differences : tuple
        (step, state, UCRL's action, the extended action) wherever UCRL's own plan can reach a state
        and takes an action there that the extended plan rates lower.
    tolerance : float
        The most by which two values called equal may differ.
    solver : str or None
        The LP solver, if one was used.
    """

    optimal: float | None
    covered: bool | None
    ucrl: StationaryPlan
    extended: float
    ucbvi: float
    plan: ExtendedPlan
    confidence: L1Set
    start: FloatArray
    lp: Comparison
    exact: Comparison
    reference: Comparison
    links: tuple[Link, ...]
    checks: tuple[Check, ...]
    differences: tuple[tuple[int, int, int, int], ...]
    tolerance: float
    solver: str | None

    @property
    def status(self) -> str:
        """The worst found: "violated", then "undecided", then "not covered", then "verified"."""
        return overall([*self.links, *self.checks])

    @property
    def holds(self) -> bool:
        """Whether every link and every check is verified."""
        return self.status == "verified"

    @property
    def values(self) -> list[float]:
        """v* (NaN with no true model), UCRL's lower end, the extended value and UCBVI's."""
        optimal = np.nan if self.optimal is None else self.optimal
        return [optimal, self.ucrl.lower, self.extended, self.ucbvi]

    def __repr__(self) -> str:
        return f"Chain({self.status}: {_one_line(self)})"

    def __str__(self) -> str:
        lines = [_one_line(self), legend([self]), *general_remarks([self])]
        for remark in remarks(self, None):
            lines.append("At" + remark[2:] if remark.startswith("at ") else remark)
        passed = sum(check.status == "verified" for check in self.checks)
        checks = f"{passed} of {len(self.checks)} checks of the solvers pass"
        if self.solver:
            checks += f"; the LP solver was {self.solver}"
        return "\n".join([*lines, f"Status: {self.status}. {checks}."])

    def to_frame(self) -> "DataFrame":
        """A pandas table with a row for each link and each check."""
        import pandas as pd

        return pd.DataFrame([asdict(check) for check in (*self.links, *self.checks)])

    def plot(
        self,
        path: str | os.PathLike[str] | None = None,
        kind: str = "chain",
        *,
        pairs: Sequence[tuple[int, int]] | None = None,
    ) -> "Figure":
        """A matplotlib figure.

        Parameters
        ----------
        path
            A .png, .svg or .pdf file to write it to.
        kind
            "chain" draws the four values. "models" draws some rows of the estimate, of the
            optimistic model at each step, and of UCRL's one model.
        pairs
            The states and actions of those rows. By default they are the three, at most, from
            whose change between the steps the extended plan gains most.
        """
        if validation.choice(kind, ("chain", "models"), "kind") == "chain":
            title = f"The chain: {self.status}"
            drawing = pictures.draw_values(self.values, self.ucrl.upper, title)
        else:
            drawing = pictures.draw_models(self.confidence, self.plan, self.ucrl, self.start, pairs)
        if path is not None:
            save_figure(drawing, path)
        return drawing


def labelled(mdp: MDP | None, where: Place) -> dict[str, Any]:
    step, state, action = where
    if mdp is None:
        return {"step": step, "state": state, "action": action}
    return {"step": step, "state": mdp.state_labels[state], "action": mdp.action_labels[action]}


def _place(mdp: MDP | None, where: Place) -> str:
    return ", ".join(f"{name} {label}" for name, label in labelled(mdp, where).items())


def _sign(link: Link) -> str:
    if link.status == "verified":
        return _SIGNS[link.relation]
    if link.status == "not covered" and link.largest_slack < -link.tolerance:
        return ">"
    return "!" if link.status == "violated" else "?"


def cells_of(chain: Chain) -> list[str]:
    """The values with the signs between them, in digits enough to show each strict sign."""
    best, signs = chain.ucrl, [_sign(link) for link in chain.links]
    values = chain.values[-len(signs) - 1 :]
    for digits in range(7, 18):
        texts = [f"{value:.{digits}g}" for value in values]
        if all(texts[at] != texts[at + 1] for at, sign in enumerate(signs) if sign in "<>"):
            break
    if not best.closed:
        texts[-3] = f"[{texts[-3]}, {best.upper:.{digits}g}]"
    return [cell for pair in zip(texts, [*signs, ""], strict=True) for cell in pair][:-1]


def _one_line(chain: Chain) -> str:
    cells = cells_of(chain)
    names = pictures.NAMES[-len(chain.links) - 1 :]
    cells[::2] = [f"{name} {value}" for name, value in zip(names, cells[::2], strict=True)]
    return " ".join(cells)


def legend(chains: Sequence[Chain]) -> str:
    used = {_sign(link) for chain in chains for link in chain.links}
    tolerance = max(chain.tolerance for chain in chains)
    meanings = [f"{sign} {words}" for sign, words in _MEANINGS.items() if sign in used]
    return "Signs: " + "; ".join(meanings).format(tolerance=tolerance) + "."


def remarks(chain: Chain, mdp: MDP | None) -> list[str]:
    lines = []
    for check in (*chain.links, *chain.checks):
        if check.status != "verified":
            at = f" at {_place(mdp, check.where)}" if check.where else ""
            why = check.reason or f"off by {-check.slack:.3g}"
            lines.append(f"{check.name}: {check.status}{at}: {why}.")
    if not chain.ucrl.closed:
        lines.append("the search left UCRL's value between the two ends shown.")
    if chain.lp.fallbacks:
        lines.append(f"{chain.lp.fallbacks:,} LP rows needed a second solver.")
    if chain.differences:
        (step, state, action, other), *more = chain.differences
        ucrl, extended = labelled(mdp, (step, state, action)), labelled(mdp, (step, state, other))
        line = (
            f"at step {step}, state {ucrl['state']}, UCRL takes action {ucrl['action']} "
            f"and the extended plan action {extended['action']}"
        )
        if more:
            line += f"; they differ in {len(more):,} more {'places' if len(more) > 1 else 'place'}"
        lines.append(f"{line}.")
    return lines


def general_remarks(chains: Sequence[Chain]) -> list[str]:
    lines = []
    if chains[0].links[-2].reason == STAGED:
        lines.append(f"No search ran: {STAGED}.")
    if chains[0].optimal is None:
        lines.append("With no true model, v* is unknown and v* ≤ UCRL is not checked.")
    return lines
