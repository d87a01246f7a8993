"""A statement about every size: prove it for all at once, or else go from small sizes to large."""

from __future__ import annotations

import itertools
import math
import sys
from collections.abc import Mapping
from dataclasses import replace

from exact_ucrl.core.errors import InputError
from exact_ucrl.formulas.branches import CannotTrace
from exact_ucrl.inequalities.findings import PROOF, RANDOM_SEARCH, Finding
from exact_ucrl.inequalities.proving.clock import Clock
from exact_ucrl.inequalities.proving.prover import proves_every_length
from exact_ucrl.inequalities.statement import Statement
from exact_ucrl.inequalities.verdict import WORKING_SHARE, Check

Size = tuple[int, ...]
"""The place of each size in its range, from 0."""

_TURN = 40
_MOST_PROOFS = 64
_ENOUGH_PROOFS = 12  # where the sizes are too many to prove them all
_MOST_NUMBERS = 5000


class CheckOfSizes:
    """`sizes` has the values of each whole number that is taken one value at a time."""

    def __init__(
        self, statement: Statement, sizes: Mapping[str, range], cases: int, seed: int, clock: Clock
    ) -> None:
        self.statement = statement
        self.sizes = {name: values[: sys.maxsize] for name, values in sizes.items()}  # for `len`
        self.cases, self.seed, self.clock = cases, seed, clock
        self.checks: dict[Size, Check] = {}
        self.proved: list[Size] = []
        self.is_proved = False
        self.reason = ""

    def run(self, searched: Finding | None = None) -> Finding:
        """`searched` is the finding of a search over all the sizes, if one has been made."""
        if searched is not None:
            with self.clock.share(1 / 4):
                self._prove_each()
            return self._finding(searched)
        with self.clock.share(WORKING_SHARE):
            with self.clock.share(1 / 16):
                for size in self._growing(_MOST_NUMBERS // 50):
                    if not self._is_settled:
                        self._check(size).look(_TURN // 4, 1)
            self._prove_all()
            self._search(self.cases // 2, 1 / 4)
            with self.clock.share(1 / 2):
                self._prove_each()
            self._search(self.cases, 1)
        return self._finding()

    def _values(self, size: Size) -> dict[str, int]:
        return {name: self.sizes[name][i] for name, i in zip(self.sizes, size, strict=True)}

    def _check(self, size: Size) -> Check:
        if size not in self.checks:
            statement = self.statement.at_sizes(self._values(size))
            self.checks[size] = Check(statement, self.cases, self.seed, self.clock, quick=True)
        return self.checks[size]

    def _cost(self, size: Size) -> float:
        return math.prod(
            n * n if name == "states" else n + 1 for name, n in self._values(size).items()
        )

    @property
    def _refuted(self) -> Check | None:
        return next((one for one in self.checks.values() if one.search.counterexample), None)

    @property
    def _is_settled(self) -> bool:
        return self.is_proved or self._refuted is not None

    def _growing(self, most: int = _MOST_NUMBERS) -> list[Size]:
        """The first few values of each size, then ever fewer, and the last."""
        places = [*range(6), *(round(6 * 1.4**k) for k in range(20))]
        own = ({min(i, len(values) - 1) for i in places} for values in self.sizes.values())
        sizes = sorted(itertools.product(*own), key=lambda size: (self._cost(size), size))
        return [sizes[0], *(size for size in sizes[1:] if self._cost(size) <= most)]

    def _search(self, cases: int, share: float) -> None:
        """Until this many points have been tried in all.

        Every other turn goes to the size that has come nearest to a counterexample. The rest go
        to the size that has had the least work, so the sizes grow as the work does.
        """
        sizes = [size for size in self._growing() if size not in self.proved]

        def work(size: Size) -> float:
            explored = self.checks[size].search.explored if size in self.checks else 0
            return math.sqrt(self._cost(size)) * (explored + _TURN / 4)

        def nearness(size: Size) -> tuple[float, float]:
            scores = self.checks[size].search.scored if size in self.checks else []
            # A size at which the bound is tight has nothing to give after a while.
            return min((score for score, _ in scores), default=math.inf) + 1e-4 * len(scores), work(
                size
            )

        with self.clock.share(share):
            for order in itertools.cycle([work, nearness]):
                tried = sum(check.search.explored for check in self.checks.values())
                if self._is_settled or not sizes or tried >= cases:
                    break
                self.clock.check()
                self._check(min(sizes, key=order)).look(_TURN, 1 / 32)  # type: ignore[arg-type]

    def _prove_all(self) -> None:
        has_models = any(one.kind == "model" for one in self.statement.ranges.values())
        if self._is_settled or has_models or not self.statement.exact:
            return
        self.reason = "the prover's methods do not reach every size"
        try:
            with self.clock.share(1 / 4):
                self.is_proved = proves_every_length(self.statement, self.clock)
        except CannotTrace as error:
            self.reason = f"the prover cannot take every size at once, because {error}"

    def _prove_each(self) -> None:
        """A size is tried once all smaller ones are proved."""
        waiting, count = {(0,) * len(self.sizes)}, math.prod(map(len, self.sizes.values()))
        most = count if count <= _MOST_PROOFS else _ENOUGH_PROOFS
        while waiting and not self._is_settled and len(self.proved) < most:
            waiting.remove(size := min(waiting, key=lambda size: (self._cost(size), size)))
            check = self._check(size)
            with self.clock.share(1 / 2 if count == 1 else 1 / 8):
                check.look(1, 1)
                check.prove()
            self.clock.check()
            if check.is_proved:
                self.proved.append(size)
                self.is_proved = len(self.proved) == count
                larger = self._neighbours(size, 1)
                waiting |= {x for x in larger if set(self._neighbours(x, -1)) <= set(self.proved)}

    def _neighbours(self, size: Size, step: int) -> list[Size]:
        return [
            (*size[:i], size[i] + step, *size[i + 1 :])
            for i, values in enumerate(self.sizes.values())
            if 0 <= size[i] + step < len(values)
        ]

    def _finding(self, searched: Finding | None = None) -> Finding:
        if self._refuted:
            return self._refuted.finding()
        checks = [check for check in self.checks.values() if check.search.tightest]
        if not checks and searched is None:
            if (
                self.clock.left > (1 - WORKING_SHARE) * self.clock.limit
                or self.clock.limit == math.inf
            ):
                raise InputError("`given` is false at every point that was tried")
            return replace(
                self._check((0,) * len(self.sizes)).finding(), scope=self.statement.scope
            )
        if self.is_proved or self.proved:
            with self.clock.share(1 - WORKING_SHARE):
                for check in checks:
                    if (objection := check.objection(check is checks[0])) is not None:
                        return objection
                    self.clock.check()
        if (finding := searched) is None:
            finding = min(checks, key=lambda check: check.search.least).report("unrefuted")
            finding = replace(finding, cases=sum(check.search.cases for check in checks))
        if self.is_proved:
            return replace(
                finding, status="holds", evidence=PROOF, arithmetic="exact algebra", note=""
            )
        largest = [x for x in self.proved if not set(self._neighbours(x, 1)) & set(self.proved)]
        texts = [", ".join(f"{name} = {n}" for name, n in self._values(x).items()) for x in largest]
        proved = f"proved up to {'; and up to '.join(texts)}" if largest else "no size is proved"
        return replace(
            finding,
            evidence=RANDOM_SEARCH,
            note="; ".join(filter(None, [proved, self.reason or finding.note])),
            proved_up_to=self._values(largest[-1]) if largest else {},
        )
