"""The table's functions of one or two numbers, by the names that numpy and scipy give them.

A kind of number has the `_PRIMITIVES`. The rest are defined here by what they mean on paper.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from exact_ucrl.formulas.number import Number

_PRIMITIVES = "add subtract multiply divide power maximum absolute floor sqrt log exp"

_exp, _log = (operator.methodcaller("apply", name) for name in ("exp", "log"))


def _nearest_even(x: Any) -> Number:
    nearest = math.floor(shifted := x + Fraction(1, 2))
    return nearest - 1 if nearest == shifted and nearest % 2 == 1 else nearest


def _relative_entropy(p: Number, q: Number) -> Number:
    if p > 0 and q > 0:
        return p * _log(p / q)
    return p.of(0 if p == 0 and q >= 0 else math.inf)


DEFINITIONS: dict[str, Callable[..., Any]] = {
    "negative": lambda x: 0 - x,
    "square": lambda x: x**2,
    "floor_divide": lambda x, y: math.floor(x / y),
    "remainder": lambda x, y: x - y * (x // y),
    "minimum": lambda x, y: -(-x).apply("maximum", -y),
    "fabs": abs,
    "sign": lambda x: x.of(1 if x > 0 else -1 if x < 0 else 0),
    "ceil": lambda x: -math.floor(-x),
    "trunc": lambda x: math.floor(x) if x >= 0 else math.ceil(x),
    "rint": _nearest_even,
    "round to digits": lambda x, digits: round(x * 10**digits) / 10**digits,
    "cbrt": lambda x: x ** Fraction(1, 3) if x >= 0 else -((-x) ** Fraction(1, 3)),
    "hypot": lambda x, y: (x * x + y * y).apply("sqrt"),
    "log to a base": lambda x, base: _log(x) / _log(base),
    "log2": lambda x: x.apply("log to a base", x.of(2)),
    "log10": lambda x: x.apply("log to a base", x.of(10)),
    "log1p": lambda x: _log(1 + x),
    "exp2": lambda x: 2**x,
    "expm1": lambda x: _exp(x) - 1,
    "cosh": lambda x: (_exp(x) + 1 / _exp(x)) / 2,
    "sinh": lambda x: (_exp(x) - 1 / _exp(x)) / 2,
    "tanh": lambda x: 1 - 2 / (_exp(x) ** 2 + 1),
    "logaddexp": lambda x, y: _log(_exp(x) + _exp(y)),
    "xlogy": lambda x, y: x.of(0) if x == 0 else x * _log(y),
    "rel_entr": _relative_entropy,
    "entr": lambda p: -_relative_entropy(p, p.of(1)),
    "expit": lambda x: 1 / (1 + _exp(-x)),
}

FUNCTIONS = frozenset({*_PRIMITIVES.split(), *DEFINITIONS})
