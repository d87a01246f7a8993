"""An argument: its premises, the rules that add a line to it, and its verdict."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from exact_ucrl.arguments import solving
from exact_ucrl.arguments.declarations import Declarations
from exact_ucrl.arguments.lines import (
    PREMISE,
    Condition,
    Draw,
    Hypothesis,
    Line,
    Noise,
)
from exact_ucrl.arguments.terms import (
    BINDERS,
    Index,
    Indices,
    Symbol,
    Term,
    all_of,
    as_indices,
    as_time,
    expand,
    implies,
    names,
    number,
    statement,
    substitute,
    sum_over,
    whole,
)
from exact_ucrl.arguments.values import Values
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError

Reason = Line | Symbol | Term
"""An earlier line, or a defined quantity, which stands for its definition."""

AnyLine = TypeVar("AnyLine", bound=Line)


class Verdict:
    """What a proof's first `failure` comes to. A proof is true only if it holds."""

    failure: Callable[..., tuple[str, str] | None]

    @property
    def status(self) -> str:
        """Is "holds" if every line is proved, and otherwise "unrefuted"."""
        return "unrefuted" if self.failure() else "holds"

    @property
    def failed_at(self) -> str | None:
        """The name of the first line that is not proved."""
        return failure[0] if (failure := self.failure()) else None

    @property
    def reason(self) -> str:
        """Why that line is not proved."""
        return failure[1] if (failure := self.failure()) else ""

    def __bool__(self) -> bool:
        return not self.failure()


class Argument(Declarations, Verdict):
    """A proof that is checked line by line, for all values of its constants.

    Declare quantities and indices, state premises, and derive each further line from earlier ones.
    Lines are checked when a verdict is first asked for.

    Parameters
    ----------
    time_limit : float or None
        Seconds of processor time for each line.

    Examples
    --------
    >>> from exact_ucrl.claims import Argument, sum_over
    >>> proof = Argument()
    >>> n = proof.constant("n", least=1, whole=True)
    >>> i, m = proof.index("i", 1, n), proof.index("m", 0, n)
    >>> line = proof.induction("gauss", sum_over(i, i, last=m) == m * (m + 1) / 2, m)
    >>> proof.witness(n=3)
    >>> proof.status
    'holds'
    """

    def __init__(self, time_limit: float | None = 8) -> None:
        super().__init__()
        self.lines: dict[str, Line] = {}
        self._time_limit = validation.time_limit(time_limit)
        self.witness()

    # Premises

    def premise(self, name: str, formula: Term, words: str = "") -> Line:
        """Take a formula on trust. It must be true on the witness."""
        return self._add(Line(name, PREMISE, statement(formula), formula.free, words=words))

    def draw(
        self, name: str, outcome: Term, law: Any, index: Index, times: Indices, words: str = ""
    ) -> Draw:
        """Take on trust that, given all that is known at `times`, `outcome` is random.

        It equals `index` with probability `law`, and is known one step later. As a line, this says
        that `law` is a distribution and that `outcome` is in the range of `index`.
        """
        outcome, law, times = whole(outcome), number(law), as_indices(times)
        if index in outcome.free | {*times} or not times:
            raise InputError(f"{name} needs a time, and an index of its own for the outcomes")
        formula = (law >= 0) & (sum_over(index, law) == 1) & index.holds(outcome)
        indices, later = formula.free | {*times}, (*times[:-1], times[-1] + 1)

        def check() -> str:
            return self._unknown(law, times, indices) or self._unknown(outcome, later, indices)

        draw = {"outcome": outcome, "law": law, "index": index, "times": times}
        return self._add(Draw(name, PREMISE, formula, indices, check=check, words=words, **draw))

    def witness(self, values: Mapping[str, Any] | None = None, /, **more: Any) -> None:
        """Give one example that meets all premises, to show that they contradict no other.

        By name, each quantity gets a number, or with indices a function of them. The premises are
        evaluated exactly, so choose rational numbers.
        """
        self._witness = Values({**(values or {}), **more})
        self._checked: set[Line] = set()  # lines that are right, with all that they rest on

    # Rules

    def derive(self, name: str, formula: Term, *reasons: Reason, failure: Any = None) -> Line:
        """A line that the prover derives from `reasons` and the declarations, and nothing else.

        A cited line is used at the indices of `formula`; `Line.at` gives it at others. The new
        line fails only where a cited one does. With `failure`, it must be true for all its indices
        at once, except with at most that probability.
        """
        line = self._derived(name, "derived", statement(formula), reasons)
        if failure is None:
            return self._add(line)
        within = line.failure_probability <= self._fixed_number(number(failure))

        def check() -> str:
            if line.fixed:
                return f"it rests on a line for one {names(line.fixed)} at a time"
            if self.objection(within):
                return f"its failure probabilities add up to {line.failure_probability}"
            return line.check()

        return self._add(replace(line, check=check))

    def objection(self, formula: Term, *reasons: Reason) -> str:
        """Why `derive` would fail at this step, or "" if it would not. It adds no line."""
        return self._derived("", "derived", statement(formula), reasons).check()

    def hypothesis(self, name: str, goal: Term, index: Index, down: bool = False) -> Hypothesis:
        """The hypothesis of an induction with several lines. `conclude` ends the induction."""
        return self._add(self._hypothesis(name, goal, index, down))

    def conclude(self, name: str, hypothesis: Hypothesis, *reasons: Reason) -> Line:
        """Derive the goal of a hypothesis from it and from `reasons`, and so for every index."""
        _require(hypothesis, Hypothesis, "what `hypothesis` returns")
        step = self._derived(name, "induction", hypothesis.goal, (hypothesis, *reasons))
        conditions = step.conditions - hypothesis.conditions
        # The hypothesis is about all values of the other indices at once.
        stuck = names(index for condition in conditions for index in condition.fixed)
        check = (lambda: f"it rests on a line for one {stuck} at a time") if stuck else step.check
        return self._add(
            replace(step, indices=step.formula.free, conditions=conditions, check=check)
        )

    def induction(
        self, name: str, formula: Term, index: Index, *reasons: Reason, down: bool = False
    ) -> Line:
        """Induction in one line, from the first value of `index` up or from the last one down."""
        hypothesis = self._hypothesis("the step before", formula, index, down)
        return self.conclude(name, hypothesis, *reasons)

    def exchange(self, name: str, term: Any, outer: Indices, inner: Indices) -> Line:
        """The line that two finite sums may be taken in either order."""
        outer, inner = as_indices(outer), as_indices(inner)
        formula = sum_over(outer + inner, term) == sum_over(inner + outer, term)
        return self._add(Line(name, "exchange of sums", formula, formula.free))

    def noise(self, name: str, draw: Draw, payoff: Any) -> Noise:
        """The line that the mean of `payoff` less its value at the outcome has mean 0.

        `payoff` is a term in the draw's index. All else in it must be known before the draw.
        """
        payoff = number(payoff)
        _require(draw, Draw, "what `draw` returns")
        mean = sum_over(draw.index, draw.law * payoff)
        term = mean - substitute(payoff, {draw.index: draw.outcome})
        indices = term.free | {*draw.times}
        check = functools.partial(self._unknown, payoff, draw.times, indices | {draw.index})
        # Other rules than `azuma` learn nothing from it.
        parts = (name, "martingale difference", term == term, indices, (draw,))
        return self._add(Noise(*parts, check=check, draw=draw, payoff=payoff, term=term))

    def azuma(
        self,
        name: str,
        noise: Noise,
        *reasons: Reason,
        low: Any,
        high: Any,
        squares: Any,
        failure: Any,
    ) -> Line:
        """Hoeffding–Azuma: Σ noise ≤ √(squares·log(1/failure)/2), but with chance `failure`.

        The sum is over all times. Three lines are derived from `reasons`: that the payoff is
        between `low` and `high`, which must be known before the draw; that Σ (high − low)² is at
        most `squares`; and that 0 < failure ≤ 1. The line is for one value of each other index.
        """
        _require(noise, Noise, "what `noise` returns")
        low, high, squares, failure = map(number, (low, high, squares, failure))
        times, outcomes = noise.draw.times, noise.draw.index
        bound = (squares * (1 / failure).log() / 2).sqrt()
        formula = sum_over(times, noise.term) <= bound
        fixed = (formula.free | low.free | high.free) - {*times}
        self._fixed_number(bound, tuple(fixed))
        if outcomes in fixed:
            raise InputError(f"the bounds of {name} depend on the outcome {outcomes}")
        sides = {
            "range": (low <= noise.payoff) & (noise.payoff <= high),
            "squares": sum_over(times, (high - low) ** 2) <= squares,
            "failure": (failure > 0) & (failure <= 1),
        }
        cites = [self.derive(f"{name}-{side}", sides[side], *reasons) for side in sides]

        def check() -> str:
            return _unsure(*cites) or self._unknown(high - low, times, fixed | {*times})

        risk = frozenset({Condition(name, fixed, failure)})
        return self._add(
            Line(name, "Hoeffding–Azuma", formula, fixed, (noise, *cites), risk, check)
        )

    def union(self, name: str, line: Line, over: Indices, failure: Any, *reasons: Reason) -> Line:
        """The union bound: `line` is true for all values of `over` at once.

        A line is derived from `reasons` that its failure probabilities add up to at most `failure`.
        """
        _require(line, Line, "a line")
        over = as_indices(over)
        if line.hypotheses:
            raise InputError(f"{line.origin.name} rests on a hypothesis: end that induction first")
        fixed = line.fixed - {*over}
        failure = self._fixed_number(number(failure), tuple(fixed))
        added = sum_over(over, line.failure_probability) <= failure
        total = self.derive(f"{name}-total", added, *reasons)
        risk, indices = frozenset({Condition(name, fixed, failure)}), line.indices | {*over}
        check = functools.partial(_unsure, total)
        return self._add(
            Line(name, "union bound", line.formula, indices, (line, total), risk, check)
        )

    # The verdict

    @property
    def premises(self) -> list[str]:
        """All that is taken on trust: what was declared of each quantity, and the premises."""
        declared = map(self._in_words, self._symbols("constant", "random"))
        return [*declared, *(str(line) for line in self.lines.values() if line.rule == PREMISE)]

    def failure(self, line: Line | None = None) -> tuple[str, str] | None:
        """The first line that is not proved, and why; with `line`, among those that it needs."""
        for symbol in self._symbols("constant", "random"):
            example = symbol(*(index.first for index in symbol.indices))
            if reason := self._witness.objection(example == example, frozenset()):
                return symbol.name, reason
        premises = [one for one in self.lines.values() if one.rule == PREMISE]
        goals = list(self.lines.values()) if line is None else [line]
        for goal in premises + goals:
            if failure := self._failure(goal, goal.origin.name):
                return failure
        if not goals:
            return "the first line", "there is none"
        for name in goals[-1].hypotheses:
            return goals[-1].name, f"it rests on {name}, which no induction has ended"
        return None

    def __getitem__(self, name: str) -> Line:
        return self.lines[name]

    def __repr__(self) -> str:
        return f"<Argument of {len(self.lines)} lines>"

    def __str__(self) -> str:
        lines = [line for line in self.lines.values() if line.rule != PREMISE]
        verdict = "holds: every line follows from what is taken on trust"
        if failure := self.failure():
            name, reason = failure
            verdict = f"unrefuted at {name}: {reason}"
            if name in self.lines:
                verdict += f"\n  It reads: {self[name].statement}"
            order = [line.name for line in lines]
            lines = lines[: order.index(name)] if name in order else []
        sections = {
            "Taken on trust": self.premises,
            "Notation": [*self._ranges(), *map(self._in_words, self._symbols("defined"))],
            "Proved": [str(line).replace("\n", "\n  ") for line in lines],
        }
        shown = ["\n  ".join([title, *entries]) for title, entries in sections.items() if entries]
        return "\n\n".join([*shown, verdict])

    def _failure(self, line: Line, name: str) -> tuple[str, str] | None:
        """`name` is that of the nearest named line, which answers for the unnamed ones."""
        if line in self._checked:
            return None
        for cited in line.cites:
            if failure := self._failure(cited, cited.name or name):
                return failure
        reason = line.check()
        if line.rule == PREMISE and not line.is_schema:
            reason = reason or self._witness.objection(line.formula, line.indices)
        if reason:
            return name, reason
        self._checked.add(line)
        return None

    def _derived(self, name: str, rule: str, formula: Term, reasons: tuple[Reason, ...]) -> Line:
        cites = tuple(reason for reason in reasons if isinstance(reason, Line))
        defined = tuple(self._defined(one) for one in reasons if not isinstance(one, Line))
        conditions = frozenset().union(*(line.conditions for line in cites))
        indices = formula.free.union(*(condition.fixed for condition in conditions))

        @functools.cache
        def check() -> str:
            facts = []
            for line in cites:
                others = sorted(line.indices - indices, key=Index.order)
                in_range = [index.holds(index) for index in others]
                facts.append(implies(all_of(in_range), line.formula) if others else line.formula)
            goal, *facts = (expand(one, {*defined}) for one in (formula, *facts))
            return solving.objection(goal, facts, indices, self._time_limit)

        return Line(name, rule, formula, indices, cites, conditions, check, definitions=defined)

    def _hypothesis(self, name: str, goal: Term, index: Index, down: bool) -> Hypothesis:
        if index not in statement(goal).free:
            raise InputError(f"an induction on {index} needs a formula in {index}, not {goal}")
        before, is_later = (
            (index + 1, index < index.last) if down else (index - 1, index > index.first)
        )
        formula = implies(is_later, substitute(goal, {index: before}))
        condition = frozenset({Condition(name, frozenset({index}))})
        return Hypothesis(
            name, "hypothesis", formula, goal.free, (), condition, goal=goal, index=index
        )

    def _unknown(self, term: Term, now: tuple[Term, ...], indices: frozenset[Index]) -> str:
        """What in `term` may not be known at the time `now`; "" if all is."""
        for quantity, in_time in _needs(term, now):
            if solving.objection(in_time, [], indices, self._time_limit):
                return f"{quantity} is not known at the time {as_time(now)}"
        return ""

    def _add(self, line: AnyLine) -> AnyLine:
        if not isinstance(line.name, str) or not line.name or line.name in self.lines:
            raise InputError(f"a line needs a name of its own, not {line.name!r}")
        self._own(line.formula)
        for cited in line.cites:
            self._own(cited.formula)
            if self.lines.get(cited.origin.name) is not cited.origin and cited.rule != "hypothesis":
                raise InputError(f"{line.name} cites {cited.origin.name}, of another argument")
        self.lines[line.name] = line
        return line

    def _defined(self, reason: Any) -> Symbol:
        symbol = reason.head if isinstance(reason, Term) else reason
        if not (isinstance(symbol, Symbol) and symbol.kind == "defined"):
            raise InputError(f"a reason is an earlier line or a defined quantity, not {reason!r}")
        return symbol


def _require(value: object, kind: type, what: str) -> None:
    if not isinstance(value, kind):
        raise InputError(f"expected {what}, not {value!r}")


def _unsure(*lines: Line) -> str:
    """A side condition must be true always, and not just with high probability."""
    for line in lines:
        for condition in line.conditions:
            return f"its side condition {line.name} rests on {condition.name}"
    return ""


def _needs(term: Term, now: tuple[Term, ...]) -> Iterator[tuple[Term, Term]]:
    """Each quantity in a term that is not a constant, with the statement that it is known."""
    if term.operation in BINDERS:
        first, last, body = term.parts
        yield from _needs(last - first, now)
        for quantity, in_time in _needs(body, now):
            yield quantity, implies((first <= term.head) & (term.head <= last), in_time)
        return
    symbol = term.head if term.operation == "quantity" else None
    if symbol and symbol.kind == "defined":
        yield from _needs(symbol.at(symbol.definition, term.parts), now)
        return
    for part in term.parts:
        yield from _needs(part, now)
    if symbol and symbol.kind != "constant":
        in_time = comparable = number(len(symbol.known)) == len(now)
        for then, limit in reversed(list(zip(symbol.known, now, strict=False))):
            then = symbol.at(then, term.parts)
            in_time = (then < limit) | ((then == limit) & in_time)
        yield term, in_time & comparable
