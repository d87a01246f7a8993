"""Exact versions of the builtins, and of the functions of `math`, numpy and scipy."""

from __future__ import annotations

import functools
import math
import sys
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from exact_ucrl.core.errors import InputError
from exact_ucrl.inequalities.functions import exp, log, sqrt
from exact_ucrl.inequalities.real import Real, Whole, fail, real


class NoFloats:
    """A library's function, which may return anything but a float."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.__function = function

    def __getattr__(self, name: str) -> Any:
        return getattr(self.__function, name)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if isinstance(self.__function, np.ufunc):  # which would turn a `Whole` into 64 bits
            arguments = tuple(np.asarray(x, object) if type(x) is Whole else x for x in arguments)
        try:
            result = self.__function(*arguments, **keywords)
            if isinstance(result, float | np.floating):
                return real(result)  # which refuses it, unless it is infinite
            if isinstance(result, np.ndarray) and result.dtype.kind == "f":
                return np.frompyfunc(real, 1, 1)(result)
        except InputError as error:
            error.args = (f"in {getattr(self.__function, '__name__', 'a library')}, {error}",)
            raise
        return Whole(result) if type(result) is int else result


class _Range(Sequence):
    def __init__(self, *bounds: Any) -> None:
        self.range = range(*bounds)

    def __len__(self) -> int:
        return len(self.range)

    def __iter__(self) -> Iterator[Whole]:
        return map(Whole, self.range)

    def __getitem__(self, index: Any) -> Any:
        item = self.range[index]
        return _Range(item.start, item.stop, item.step) if type(item) is range else Whole(item)


def _extreme(builtin: Callable[..., Any], sign: int) -> Callable[..., Any]:
    """`max` or `min` as one formula, where the builtin would split into cases."""

    def extreme(*arguments: Any, **options: Any) -> Any:
        items = list(arguments[0] if len(arguments) == 1 else arguments)
        numbers = all(isinstance(item, Real | int | Fraction) for item in items)
        if "key" in options or not numbers or not any(type(item) is Real for item in items):
            return builtin(items, **options)
        return sign * functools.reduce(Real.maximum, (sign * real(item) for item in items))

    return extreme


class _Conversion(type):
    """A stand-in for a class of numbers, which `isinstance` and `match` take for the original."""

    def __instancecheck__(cls, value: Any) -> bool:
        original = {_Int: int, _Float: float, _Fraction: Fraction}[cls]
        return isinstance(_has_a_type(value), original)


class _Int(metaclass=_Conversion):
    dtype = np.dtype(int)  # what numpy takes it for

    def __new__(cls, value: Any = 0, *base: int) -> Any:
        return math.trunc(value) if type(value) is Real else Whole(_unrounded(value), *base)


class _Float(metaclass=_Conversion):
    def __new__(cls, value: Any = 0) -> Any:
        if isinstance(value, str):
            return real(Fraction(value) if math.isfinite(float(value)) else float(value))
        return real(int(value) if isinstance(value, np.bool_) else value)


class _Fraction(metaclass=_Conversion):
    def __new__(cls, numerator: Any = 0, denominator: Any = 1) -> Any:
        return _Float(numerator) / denominator


def _unrounded(value: Any) -> Any:
    return real(value) if isinstance(value, float | np.floating) else value


def _has_a_type(value: Any) -> Any:
    if type(value) is Real:
        fail(
            InputError(
                "a formula asks for the type of an exact number, which is neither int nor "
                "float: compare it with math.floor of it, or pass exact=False"
            )
        )
    return value


def _isinstance(value: Any, kinds: Any) -> bool:
    plain = (1, 1.0, Fraction(1), np.int64(1), np.float64(1))
    if not isinstance(value, kinds) and any(isinstance(x, kinds) for x in plain):
        _has_a_type(value)
    return isinstance(value, kinds)


BUILTINS: dict[str, Any] = {
    "isinstance": _isinstance,
    "type": lambda value: _Int if type(value) is Whole else type(_has_a_type(value)),
    "int": _Int,
    "float": _Float,
    "round": lambda number, *digits: round(real(number), *digits),
    "range": _Range,
    "len": lambda items: Whole(len(items)),
    "enumerate": lambda items, start=0: ((Whole(i), x) for i, x in enumerate(items, start)),
    "max": _extreme(max, 1),
    "min": _extreme(min, -1),
}

_ELEMENTARY: dict[str, Callable[..., Any]] = {
    "sqrt": sqrt,
    "exp": exp,
    "log": log,
    "log1p": lambda x: log(1 + x),
    "log2": lambda x: _logarithm(x, 2),
    "log10": lambda x: _logarithm(x, 10),
    "expm1": lambda x: exp(x) - 1,
    "exp2": lambda x: real(2) ** x,
    "cbrt": lambda x: real(x).root(3) if x >= 0 else -real(-x).root(3),
    "cosh": lambda x: (exp(x) + 1 / exp(x)) / 2,
    "sinh": lambda x: (exp(x) - 1 / exp(x)) / 2,
    "tanh": lambda x: 1 - 2 / (exp(x) ** 2 + 1),
    "fabs": lambda x: abs(real(x)),
    "floor": lambda x: math.floor(real(x)),
    "ceil": lambda x: math.ceil(real(x)),
    "isnan": lambda x: False,
    "isinf": lambda x: real(x).is_infinite,
    "isfinite": lambda x: not real(x).is_infinite,
}


def _logarithm(x: Any, base: Any = None) -> Real:
    """Exact at whole powers of the base, where floors and ceilings of it change."""
    if base is None:
        return log(x)
    x, base = real(x), real(base)
    ratio = log(x) / log(base)
    if x.is_rational and base.is_rational:
        power = base ** (nearest := round(ratio.approximate()))
        if power.is_rational and power == x:
            return real(nearest)
    return ratio


class _Integers(np.ndarray):
    """Stands for an array of integers, which would cut the fraction off what is stored in it."""

    def __setitem__(self, index: Any, value: Any) -> None:
        for x in np.asarray(value, object).flat:
            if type(x) is Real and not (x.is_rational and x.value.denominator == 1):
                fail(
                    InputError(
                        "a formula stores a real number in an array of integers, which would "
                        "cut it short: use dtype=float, or pass exact=False"
                    )
                )
        super().__setitem__(index, value)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        if not array.ndim:
            return array[()]
        whole = array.dtype == object and all(isinstance(x, int) for x in array.flat)
        return array.view(_Integers if whole else np.ndarray)


def integers(array: Any) -> Any:
    exact = np.frompyfunc(Whole, 1, 1)(array)
    return exact.view(_Integers) if array.ndim else exact


def _exact_array(make: Callable[..., Any]) -> Callable[..., Any]:
    """numpy's integers overflow and its floats round, so arrays hold exact numbers."""

    def array(*arguments: Any, **options: Any) -> Any:
        made = make(*arguments, **options)
        if made.dtype.kind in "iu":
            return integers(made)
        if made.dtype.kind == "f" and make in (np.zeros, np.ones, np.eye):
            return np.frompyfunc(Whole, 1, 1)(made)
        return made

    return array


def _arange(*bounds: Any, dtype: Any = _Int) -> Any:
    start, stop, step = (*(0,) * (len(bounds) == 1), *bounds, 1)[:3]
    count = math.ceil(real(stop - start) / step)
    entries = np.array([start + k * step for k in _Range(count)], object)
    is_whole = all(x == math.floor(x) for x in (start, step))
    return integers(entries) if is_whole and dtype is _Int else entries


def _on_exact_arrays(function: Callable[..., Any], arrays: int = 1) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        exact = (np.asarray(x, object) for x in arguments[:arrays])
        return NoFloats(function)(*exact, *arguments[arrays:], **options)

    return call


def _on_listed(function: Callable[..., Any]) -> Callable[..., Any]:
    """numpy takes a generator for one object, which is true whatever it would yield."""
    return lambda items, *more, **options: function(
        list(items) if isinstance(items, Iterator) else items, *more, **options
    )


def _linspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True) -> Any:
    step = real(stop - start) / max(num - endpoint, 1)
    return np.array([start + k * step for k in range(num)], object)


def _average(values: Any, *, weights: Any = None) -> Real:
    values = list(values)
    weights = [1] * len(values) if weights is None else list(weights)
    return real(sum(x * w for x, w in zip(values, weights, strict=True))) / sum(weights)


def _x_log_y(x: Any, y: Any) -> Real:
    return real(0) if x == 0 else x * log(y)


def _relative_entropy(p: Any, q: Any) -> Real:
    if p > 0 and q > 0:
        return p * log(real(p) / q)
    return real(0 if p == 0 and q >= 0 else math.inf)


def _entry_by_entry(functions: dict[str, Callable[..., Any]], inputs: int) -> dict[str, Any]:
    return {name: np.frompyfunc(function, inputs, 1) for name, function in functions.items()}


_REDUCTIONS = "sum", "prod", "cumsum", "cumprod", "mean"
_CONSTRUCTORS = "array", "asarray", "zeros", "ones", "eye"
_NUMPY_BINARY: dict[str, Callable[..., Any]] = {
    "maximum": BUILTINS["max"],
    "minimum": BUILTINS["min"],
    "power": lambda x, y: real(x) ** y,
    "logaddexp": lambda x, y: log(exp(x) + exp(y)),
}

_STAND_INS: dict[str, dict[str, Any]] = {
    "math": {
        **_ELEMENTARY,
        "log": _logarithm,
        "pow": _NUMPY_BINARY["power"],
        "hypot": lambda *sides: sqrt(sum(side * side for side in sides)),
        "fsum": sum,
    },
    "fractions": {"Fraction": _Fraction},
    "statistics": {"mean": _average, "fmean": _average},
    "numpy": {
        **_entry_by_entry(_ELEMENTARY, 1),
        **_entry_by_entry(_NUMPY_BINARY, 2),
        **{name: _on_exact_arrays(getattr(np, name)) for name in _REDUCTIONS},
        **{name: _exact_array(getattr(np, name)) for name in _CONSTRUCTORS},
        "all": _on_listed(np.all),
        "any": _on_listed(np.any),
        "round": np.frompyfunc(BUILTINS["round"], 1, 1),
        "dot": _on_exact_arrays(np.dot, 2),
        "float64": _Float,
        "arange": _arange,
        "linspace": _linspace,
        "average": _average,
    },
    "scipy.special": {
        **_entry_by_entry({"xlogy": _x_log_y, "rel_entr": _relative_entropy}, 2),
        "entr": np.frompyfunc(lambda p: -_relative_entropy(p, 1), 1, 1),
        "expit": np.frompyfunc(lambda x: 1 / (1 + exp(-x)), 1, 1),
        "logsumexp": lambda values: log(sum(map(exp, np.asarray(values, object).flat))),
    },
}


def stand_in(function: Any) -> Any:
    """The exact version of a library's function, or None."""
    name = str(getattr(function, "__name__", ""))
    for module, functions in _STAND_INS.items():
        if name in functions and getattr(sys.modules.get(module), name, None) is function:
            return functions[name]
    return None
