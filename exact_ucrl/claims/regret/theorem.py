"""The regret theorems, each as one argument."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from exact_ucrl.arguments.kernel import Argument, Verdict
from exact_ucrl.arguments.lines import Line
from exact_ucrl.arguments.values import Values
from exact_ucrl.claims.regret import lecture, relaxation, ucbvi
from exact_ucrl.claims.regret.any_bonus import AnyBonus
from exact_ucrl.claims.regret.process import Process
from exact_ucrl.claims.regret.reading import read_bonus
from exact_ucrl.claims.regret.ucrl import Ucrl
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError

_THEOREMS = {
    "B": ("ucrl", "regret-bound-b"),
    "printed": ("ucrl", "regret-bound"),
    "A": ("lecture", "regret-bound-a"),
    "C": ("ucbvi", "regret-bound-c"),
}
_RULES = (
    "the rules of the kernel (induction, finite sums, the union bound and Hoeffding–Azuma), and "
    "the prover, with z3 and FLINT"
)


def build(name: str) -> Argument:
    """One of the arguments "ucrl", "lecture", "ucbvi" and "relaxation", as yet unchecked."""
    process = Process()
    if name == "ucrl":
        agent = Ucrl(process)
        agent.printed(agent.bound_b())
    elif name == "lecture":
        agent = Ucrl(process)
        lecture.side_steps(agent.radii)
        lecture.bound_a(agent)
    else:
        greedy = ucbvi.Ucbvi(process)
        ucbvi.bound_c(greedy)
        if name == "relaxation":
            relaxation.relax(greedy)
    process.proof.witness(process.example)
    return process.proof


checked = functools.cache(build)
"""The same, shared by all claims, so that each line is checked once. Add no line to it."""


@dataclass(frozen=True, eq=False, repr=False)
class RegretProof(Verdict):
    """A bound on the regret, and the argument for it. It is true only if the proof holds.

    Printing it shows what was taken on trust, and each line with the formula that was proved.

    Attributes
    ----------
    agent : str
        Which algorithm it is about.
    argument : Argument
        All lines, by name: `argument["optimism"]`.
    conclusion : Line
        The line that bounds the regret R.
    """

    agent: str
    argument: Argument
    conclusion: Line

    def __post_init__(self) -> None:
        self.failure()  # the lines are checked now, and remembered

    def failure(self) -> tuple[str, str] | None:
        """The first line that is not proved, and why."""
        return self.argument.failure()

    @property
    def premises(self) -> list[str]:
        """All that was taken on trust, in words."""
        return [*self.argument.premises, _RULES]

    @property
    def deltas(self) -> int:
        """The bound fails with probability at most this many times δ."""
        return int(Values({"δ": Fraction(1, 2)}).of(2 * self.conclusion.failure_probability, {}))

    @property
    def probability(self) -> str:
        """How sure the bound is, at least, as a formula: "1 − 2δ"."""
        return f"1 − {self.deltas}δ"

    def bound(
        self, states: int, actions: int, horizon: int, episodes: int, delta: float = 0.05
    ) -> float:
        """The proved bound on the regret after `episodes` episodes, for rewards in [0, 1]."""
        if not self:
            raise InputError(f"no bound was proved: the line {self.failed_at} fails")
        sizes = {"states": states, "actions": actions, "horizon": horizon, "episodes": episodes}
        given = dict(zip("SAHK", map(validation.whole, sizes.values(), sizes), strict=True))
        values = Values({**given, "δ": Fraction(validation.failure_probability(delta))})
        return float(values.of(self.conclusion.formula.parts[1], {}).approximate())

    def __repr__(self) -> str:
        return f"<RegretProof {self.status}: {self._summary}>"

    def __str__(self) -> str:
        return f"{self.argument}\n{self._summary}"

    @property
    def _summary(self) -> str:
        if not self:
            return f"no bound for {self.agent}, as the line {self.failed_at} fails"
        return f"for {self.agent}, {self.conclusion.formula} with probability {self.probability}"


def prove_regret(
    bonus: Callable[..., Any] | None = None, *, theorem: str | None = None
) -> RegretProof:
    """Prove a regret bound from definitions and the model, for all S, A, H, K and δ.

    Rewards are known and lie in [0, 1]. The model is the same at every step.

    Parameters
    ----------
    bonus : function, optional
        Prove optimism and a bound for `agents.UCBVI(bonus=bonus)`. That succeeds if the bonus is
        shown to cover Hoeffding's width or the lecture's, and else fails at "bonus-covers".
    theorem : {"B", "printed", "A", "C"}, optional
        Without a bonus, which bound of the errata to prove. The default is B, for UCRL, which
        implies the printed theorem. C is for the lecture's UCBVI.

    Returns
    -------
    RegretProof

    Examples
    --------
    >>> proof = prove_regret()
    >>> proof.status, proof.probability
    ('holds', '1 − 2δ')
    >>> round(proof.bound(states=2, actions=2, horizon=2, episodes=10_000, delta=0.05))
    4225
    """
    if bonus is None:
        theorem = validation.choice(
            "B" if theorem is None else theorem, tuple(_THEOREMS), "theorem"
        )
        name, line = _THEOREMS[theorem]
        argument = build(name)
        return RegretProof("UCBVI" if theorem == "C" else "UCRL", argument, argument[line])
    if theorem is not None:
        raise InputError("a theorem comes with its own agent: give bonus= or theorem=, not both")
    formula, process = read_bonus(bonus), Process()
    agent = AnyBonus(ucbvi.Ucbvi(process), formula)
    agent.prove_optimism()
    conclusion = agent.bound()
    process.proof.witness(process.example)
    return RegretProof("UCBVI with this bonus", process.proof, conclusion)
