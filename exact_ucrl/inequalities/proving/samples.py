"""Random points in floats, to see that a goal is false before time is spent on it."""

from __future__ import annotations

from typing import Any

import numpy as np
from flint import arb

from exact_ucrl.inequalities.proving.facts import Facts
from exact_ucrl.inequalities.proving.forms import Algebra, Form
from exact_ucrl.inequalities.real import NONZERO, ZERO, Signs

_POINTS = 300
_FUNCTIONS: dict[str, Any] = {
    "log": np.log,
    "exp": np.exp,
    "abs": np.abs,
    "floor": np.floor,
    "max": np.maximum,
    "root": lambda x, n: x ** (1 / n),
}


class Samples:
    """Points that meet `facts`. Each variable is drawn within the bounds that earlier ones set."""

    @np.errstate(all="ignore")
    def __init__(self, algebra: Algebra, facts: Facts) -> None:
        self.algebra = algebra
        self.values: dict[int, Any] = {}
        self.random = np.random.default_rng(0)
        variables = [form.variables for form in facts]
        for i in sorted(set().union(*variables)):
            low, high = np.full(_POINTS, -np.inf), np.full(_POINTS, np.inf)
            for (form, signs), own in zip(facts.items(), variables, strict=True):
                if own[-1:] == [i] and form.degrees.get(i) == 1 and not form.hides(i):
                    rest, slope = (self._polynomial(c)[0] for c in form.coefficients(i))
                    for sign in {-1, 1} - signs:
                        low = np.where(slope * sign < 0, np.fmax(low, -rest / slope), low)
                        high = np.where(slope * sign > 0, np.fmin(high, -rest / slope), high)
            self.values[i] = self._draw(low, high)
        self.inside = np.ones(_POINTS, bool)
        for form, signs in facts.items():
            if signs != NONZERO:
                sign = self._sign(form)
                self.inside &= np.isin(sign, list(signs if signs == ZERO else signs - ZERO))

    def _draw(self, low: Any, high: Any) -> Any:
        random, width = self.random, high - low
        way = 10 ** random.uniform(-2, 2, _POINTS)
        across = width * random.beta(0.6, 0.6, _POINTS).clip(1e-3, 1 - 1e-3)
        spread = np.isfinite(width) & ((way > width) | (random.random(_POINTS) < 0.7))
        way = np.where(spread, across, way)
        free = way * random.choice([-1, 1], _POINTS)
        return np.where(low > -np.inf, low + way, np.where(high < np.inf, high - way, free))

    @np.errstate(all="ignore")
    def contradict(self, form: Form, signs: Signs) -> bool:
        return bool((self.inside & np.isin(self._sign(form), list(NONZERO - signs))).any())

    def _sign(self, form: Form) -> Any:
        """0 where rounding leaves it open, and nan where the form has no value."""
        sign = 1
        for value, size in map(self._polynomial, (form, form.denominator)):
            sign = sign * np.sign(value) * (abs(value) > 1e-9 * size + 1e-13)
        return sign

    def _polynomial(self, form: Form) -> tuple[Any, Any]:
        total, size = np.zeros(_POINTS), np.zeros(_POINTS)
        for coefficient, powers in form.terms:
            term = float(arb(coefficient))
            for i, power in powers:
                term = term * self._atom(i) ** power
            total += term
            size += abs(term)
        return total, size

    def _value(self, form: Form) -> Any:
        return self._polynomial(form)[0] / self._polynomial(form.denominator)[0]

    def _atom(self, i: int) -> Any:
        if i not in self.values:
            kind, argument, parameter, _ = self.algebra.atoms[i]
            if kind == "variable":
                self.values[i] = self._draw(np.full(_POINTS, -np.inf), np.full(_POINTS, np.inf))
            elif argument is None:
                self.values[i] = np.float64(parameter or np.pi)
            else:
                parts = [part for part in (argument, parameter) if part is not None]
                inputs = [self._value(x) if type(x) is Form else x for x in parts]
                self.values[i] = _FUNCTIONS[kind](*inputs)
        return self.values[i]
