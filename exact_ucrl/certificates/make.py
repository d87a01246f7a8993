"""Make a certificate: backward induction on a lower and an upper bound, rounded outward."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from exact_ucrl.certificates import checker, statement
from exact_ucrl.certificates.checker import Statement, Vector, to_grid
from exact_ucrl.certificates.repair import BallRow, BoxRow
from exact_ucrl.certificates.statement import as_object, require_size, text
from exact_ucrl.certificates.trees import grow_trees
from exact_ucrl.compiled.arrays import Table
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError, SolverError
from exact_ucrl.core.files import whole_file
from exact_ucrl.models.mdp import MDP
from exact_ucrl.planning.stationary import Bracket, StationaryPlan
from exact_ucrl.sets.base import ConfidenceSet
from exact_ucrl.sets.l1.ball import L1Set
from exact_ucrl.sets.step import optimistic_step, sign_of

_NOISE = {"greedy": 1e-15, "lp": 1e-9}  # relative error of a method's probabilities
WORK_A_SECOND = checker.MAX_WORK // 60


@dataclass(frozen=True, eq=False)
class Certificate:
    """What a proof claims at the start. `write` checks it, and `check_certificate` says more.

    Attributes
    ----------
    lower, upper : Fraction
        Bounds on the extended value.
    stationary, stationary_upper : Fraction or None
        Bounds on UCRL's value.
    proof : dict
        The JSON object that proves them.
    """

    lower: Fraction
    upper: Fraction
    stationary: Fraction | None
    stationary_upper: Fraction | None
    proof: dict[str, Any] = field(repr=False)

    @property
    def digest(self) -> str:
        """The SHA-256 of the problem."""
        return checker.digest(self.proof["problem"])

    def write(self, path: str | os.PathLike[str]) -> None:
        """Check the proof, and write it as a file."""
        write_certificates([self], path)

    def __repr__(self) -> str:
        ends = {
            "extended": (self.lower, self.upper),
            "UCRL": (self.stationary, self.stationary_upper),
        }
        bounds = [
            f"{name} in [{checker.rounded(low, -1, 10)}, {checker.rounded(high, 1, 10)}]"
            for name, (low, high) in ends.items()
            if low is not None and high is not None
        ]
        return f"Certificate({', '.join(bounds)})"


def write_certificates(
    certificates: Iterable[Certificate], path: str | os.PathLike[str]
) -> list[checker.Proved]:
    """Write proofs as one file. If the checker rejects one, no file is written.

    Parameters
    ----------
    certificates : iterable of Certificate
        Results of `certify`.
    path : str or path
        The JSON file.

    Returns
    -------
    list of Proved
        What the checker finds proved, as from `check_certificate`.
    """
    proofs = [certificate.proof for certificate in certificates]
    document = {"format": checker.FORMAT, "version": checker.VERSION, "proofs": proofs}
    content = json.dumps(document, separators=(",", ":")) + "\n"
    with whole_file(path) as draft:
        draft.write_text(content, "ascii")
        try:
            return checker.check(draft)
        except checker.Malformed as error:
            raise InputError(f"cannot write {path}: {error}") from None


def _ranks(values: list[int]) -> list[int]:
    rank = [0] * len(values)
    for place, state in enumerate(sorted(range(len(values)), key=lambda s: -values[s])):
        rank[state] = place
    return rank


def _answers(matrix: Table, rows: list[int]) -> Iterator[dict[int, float]]:
    """The entries of some rows of a model, dense or sparse."""
    if isinstance(matrix, np.ndarray):
        matrix = matrix.reshape(-1, matrix.shape[-1])
        yield from (dict(enumerate(matrix[row].tolist())) for row in rows)
    else:
        starts, states, masses = (a.tolist() for a in (matrix.indptr, matrix.indices, matrix.data))
        for row in rows:
            part = slice(starts[row], starts[row + 1])
            yield dict(zip(states[part], masses[part], strict=True))


class _Prover:
    def __init__(self, confidence: ConfidenceSet, problem: Statement, noise: float) -> None:
        self.confidence, self.problem = confidence, problem
        kind = BallRow if problem.kind == "l1" else BoxRow
        stages = problem.sets if problem.staged else problem.sets[:1]
        self.rows = problem.each_step([[kind(row, noise) for row in sets] for sets in stages])
        self.indices = np.flatnonzero(confidence.available).tolist()
        # H roundings to this grid lose under 2^-64 of the last step's span. If that span is 0 and
        # the rewards are the same at every step, no value is rounded at all.
        last = problem.best(problem.horizon - 1, [Fraction(0)] * len(self.indices))
        if span := max(last) - min(last):
            self.grid = 1 << (64 + int(problem.horizon / span).bit_length())
        else:
            self.grid = last[0].denominator * (problem.grid if len(set(problem.rewards)) > 1 else 1)

    def changes(self, h: int, model: Table, rank: list[int]) -> list[Vector]:
        pairs = zip(self.rows[h], _answers(model, self.indices), strict=True)
        changes = [row.change(answer, rank) for row, answer in pairs]
        if not all(row.contains(c) for row, c in zip(self.problem.sets[h], changes, strict=True)):
            raise SolverError("a distribution could not be repaired into its set")
        return changes

    def steps(self, method: str, solver: str | None) -> tuple[list[Any], Vector, Vector]:
        """The steps of the proof, and the bounds at step 0."""
        problem, sign, steps, size = self.problem, self.problem.sign, [], 0
        lower = upper = problem.zero
        for h in reversed(range(problem.horizon)):
            inner, outer = (lower, upper)[::sign]
            signed = list(inner.times(sign).whole.values())
            least, most = min(signed), max(signed)
            # Centred in rationals, the floats keep every digit of the differences between states.
            unit_values = [(v - least) / (most - least or 1) for v in signed]
            step = optimistic_step(self.confidence.stage(h), unit_values, method, solver=solver)
            changes = self.changes(h, step.distribution, _ranks(signed))
            rank = _ranks(list(outer.times(sign).whole.values()))
            thresholds = [row.threshold(rank) for row in self.rows[h]]
            duals = {state: outer.at(state) for state in set(thresholds)}
            low, high = problem.backup(h, lower, upper, [duals[s] for s in thresholds], changes)
            lower, upper = to_grid(low, self.grid, -1), to_grid(high, self.grid, 1)
            rows: list[dict[str, Any]] = [
                {"dual": text(outer.whole[state], outer.unit), "change": as_object(change)}
                for state, change in zip(thresholds, changes, strict=True)
            ]
            steps.append({"lower": _listed(lower), "upper": _listed(upper), "rows": rows})
            size += sum(_size(row["change"]) + len(row["dual"]) for row in rows)
            require_size(size / len(steps) * problem.horizon)
        return steps[::-1], lower, upper

    def witness(self, bracket: Bracket) -> tuple[dict[str, Any], Vector]:
        """One model and policy with lower bounds on their values, and those at step 0."""
        problem = self.problem
        changes = self.changes(0, bracket.model, list(range(problem.states)))
        model = dict(zip(problem.pairs, enumerate(changes), strict=True))
        policy, values = bracket.policy.tolist(), [problem.zero]
        for h in reversed(range(problem.horizon)):
            values.append(to_grid(problem.follow(h, policy[h], model, values[-1]), self.grid, -1))
        lower = [_listed(v) for v in values[:0:-1]]
        stated = {"model": list(map(as_object, changes)), "policy": policy, "lower": lower}
        return stated, values[-1]


def _listed(values: Vector) -> list[str]:
    return [text(x, values.unit) for x in values.whole.values()]


def _size(change: dict[str, str]) -> int:
    return 24 + sum(map(len, change.values())) + 7 * len(change)


def _brackets(
    stationary: StationaryPlan | None, confidence: ConfidenceSet, horizon: int, sense: str
) -> list[Bracket]:
    """The distinct models and policies in a result of `stationary_ucrl`."""
    if stationary is None:
        return []
    if not isinstance(stationary, StationaryPlan):
        raise InputError("stationary must be a result of stationary_ucrl")
    if sense != "max":
        raise InputError("a stationary lower bound needs sense='max'")
    if confidence.staged:  # UCRL is the extended value, whose bounds say all
        return []
    brackets = {(id(b.model), b.policy.tobytes()): b for b in stationary.starts.values()}
    states = np.arange(confidence.states)
    for bracket in brackets.values():
        fits = bracket.policy.shape == (horizon, len(states))
        fits = fits and np.prod(bracket.model.shape) == confidence.count * len(states)
        if not (fits and confidence.available[states, bracket.policy].all()):
            raise InputError("stationary is the result for another set or horizon")
    return list(brackets.values())


def certify(
    confidence: ConfidenceSet,
    rewards: ArrayLike,
    horizon: int,
    start: ArrayLike | None = None,
    method: str = "greedy",
    sense: str = "max",
    solver: str | None = None,
    stationary: StationaryPlan | None = None,
    *,
    truth: MDP | None = None,
    reward_range: tuple[float, float] | None = None,
    effort: float = 5,
) -> Certificate:
    """Prove in rationals the extended values, and as much of the rest of the chain as is given.

    For an L1 set and the sense "max", UCBVI's value is proved too.

    Parameters
    ----------
    confidence : ConfidenceSet
        L1 balls or intervals of any width, dense or sparse, pooled or staged.
    rewards : array
        ``rewards[s, a]`` or ``rewards[h, s, a]``. A float is the rational that it stores.
    horizon : int
        The number of steps.
    start : int or array, optional
        A state or a distribution; by default the true model's, or state 0.
    method : {"greedy", "lp"}
        Whose distributions make the proof. A poor answer gives wide bounds.
    sense : {"max", "min"}
        Whether the model is chosen for the policy or against it.
    solver : str, optional
        The LP solver, as in `optimistic_step`.
    stationary : StationaryPlan, optional
        A result of `stationary_ucrl`, whose two ends are then proved.
    truth : MDP, optional
        A model whose v* is proved, and whether it lies in the set. Only its transitions are used.
    reward_range : (float, float), optional
        As in `relaxation_chain`.
    effort : float
        Roughly the seconds, judged from sizes, that checking UCRL's upper end may take. A tree that
        would take longer is cut short, and proves a higher end.

    Returns
    -------
    Certificate

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> C = eu.L1Set([[[1, 0, 0]], [[0, 0, 1]], [[0, 0, 1]]], radius=[[2], [0], [0]])
    >>> best = eu.stationary_ucrl(C, [[0.5], [1], [0]], 3)
    >>> proof = eu.certify(C, [[0.5], [1], [0]], 3, stationary=best)
    >>> proof.stationary_upper < 1.62501 < proof.lower == 2
    True
    """
    sign_of(sense)
    noise = _NOISE[validation.choice(method, _NOISE, "method")]
    horizon = validation.whole(horizon, "horizon")
    effort = validation.effort(effort)
    if start is None:
        start = truth.initial if isinstance(truth, MDP) else 0
    try:
        stated = statement.state_problem(confidence, rewards, horizon, start, sense)
        problem = Statement(stated)
    except InputError:
        raise
    except ValueError:  # from the checker, or from Python's own limit on printing integers
        raise InputError("the problem does not fit a certificate: a number is too long") from None
    brackets = _brackets(stationary, confidence, horizon, sense)
    proof: dict[str, Any] = {"problem": stated, "truth": None, "reward_range": None}
    work = 2 * sum(problem.work) + horizon * 100 * problem.states * len(brackets)
    if truth is not None:
        rows = statement.state_model(truth, confidence.available, confidence.staged, horizon)
        model, covered = checker.true_model(problem, rows)
        proof["truth"] = {"model": rows, "covered": covered}
        work += sum(checker.cost(p) for stage in model for p in stage)
    require_size(0, work)
    is_ucbvi_wanted = problem.kind == "l1" and sense == "max"
    if is_ucbvi_wanted and work + sum(problem.work) <= checker.MAX_WORK:
        proof["reward_range"] = statement.state_range(confidence, rewards, horizon, reward_range)
        work += sum(problem.work)

    prover = _Prover(confidence, problem, noise)
    proof["steps"], lower, upper = prover.steps(method, solver)
    witnesses = [prover.witness(bracket) for bracket in brackets]
    proof["stationary"], proof["trees"] = [data for data, _ in witnesses], []
    extended = problem.start.dot(lower), problem.start.dot(upper)
    if stationary is None or not witnesses:
        if problem.staged and sense == "max":
            return Certificate(*extended, *extended, proof)
        return Certificate(*extended, None, None, proof)

    most = {state: upper.at(state) for state in problem.start.whole}
    if isinstance(confidence, L1Set):
        spare = min(effort * WORK_A_SECOND, checker.MAX_WORK - work)
        proof["trees"] = grow_trees(confidence, rewards, problem, stationary, most, spare)
        most |= {tree["start"]: Fraction(tree["upper"]) for tree in proof["trees"]}
    least = problem.mean(lambda state: max(values.at(state) for _, values in witnesses))
    return Certificate(*extended, least, problem.mean(most.__getitem__), proof)
