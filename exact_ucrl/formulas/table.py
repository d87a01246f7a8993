"""The closed table: every function of a library that a formula may call, and what it means.

An entry takes only the arguments that it names. So an option such as `out=` is refused, and is
never ignored. Nothing here can tell an int from a float, draws a random number or keeps a state.
"""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from functools import partial, reduce
from importlib import import_module
from typing import Any, TypeVar

import numpy as np

from exact_ucrl.formulas import arrays
from exact_ucrl.formulas.arrays import Array, array, by_numpy, entrywise, numbers_of, plain, wrap
from exact_ucrl.formulas.elementary import FUNCTIONS
from exact_ucrl.formulas.number import EVALUATION, Number, apply, number, refuse

Entry = Callable[..., Any]
Function = TypeVar("Function", bound=Entry)

_LARGEST_FACTORIAL = 100_000


class _Range(Sequence):
    def __init__(self, *bounds: Any) -> None:
        self.range = range(*bounds)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Range) and self.range == other.range

    def __len__(self) -> int:
        return len(self.range)

    def __iter__(self) -> Iterator[Number]:
        EVALUATION.get().work(len(self))
        return map(number, self.range)

    def __getitem__(self, index: Any) -> Any:
        item = self.range[index]
        return _Range(item.start, item.stop, item.step) if type(item) is range else number(item)


def _sum(items: Iterable[Any], start: Any = 0) -> Any:
    return sum(items, number(start) if type(start) is int else start)


def _extreme(builtin: Entry, name: str, *arguments: Any, **options: Any) -> Any:
    """`max` or `min` as one formula, where Python would split into cases."""
    items = list(arguments[0] if len(arguments) == 1 else arguments)
    if items and "key" not in options and all(isinstance(x, Number | int | float) for x in items):
        return reduce(partial(apply, name), map(number, items))
    return builtin(items, **options)


def _int(value: Any = 0) -> Number:
    return apply("trunc", value)


def _float(value: Any = 0) -> Number:
    return number(float(value) if isinstance(value, str) else value) / 1


def _on_integers(function: Entry, *arguments: Any) -> Number:
    integers = [operator.index(argument) for argument in arguments]
    if function in (math.factorial, math.comb) and integers[-1] > _LARGEST_FACTORIAL:
        refuse(f"math.{function.__name__} beyond {_LARGEST_FACTORIAL:,}")
    return number(function(*integers))


def _array(value: Any, dtype: Any = None) -> Any:
    if dtype not in (None, _float, _int):
        refuse("a dtype other than float and int")
    if dtype is None:
        return by_numpy(np.copy, value)
    entries = numbers_of(entrywise("trunc", value) if dtype is _int else value)
    return wrap(entries.copy(), of_floats=dtype is _float)


def _asarray(value: Any, dtype: Any = None) -> Any:
    is_kept = isinstance(value, Array) and (dtype is None or (dtype is _float and value.of_floats))
    return value if is_kept else _array(value, dtype)


def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    EVALUATION.get().work(math.prod(np.atleast_1d(plain(shape)).tolist()))
    return _array(by_numpy(partial(np.full, plain(shape)), fill_value), dtype)


def _full_like(like: Any, fill_value: Any, dtype: Any = None) -> Any:
    made = _array(like, dtype)
    made[...] = fill_value
    return made


def _arange(*bounds: Any, dtype: Any = None) -> Any:
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    if dtype is _int and not (number(start).is_integer() and number(step).is_integer()):
        refuse("np.arange of integers with a start or a step that is not whole")
    count = math.ceil((number(stop) - start) / step)
    return _array([start + k * step for k in _Range(count)], dtype)


def _linspace(start: Any, stop: Any, num: Any = 50, endpoint: bool = True) -> Any:
    step = (number(stop) - start) / max(operator.index(num) - bool(endpoint), 1)
    return _array([start + k * step for k in _Range(num)], _float)


def _clip(value: Any, low: Any = None, high: Any = None) -> Any:
    value = _array(value) if low is None else entrywise("maximum", value, low)
    return value if high is None else entrywise("minimum", value, high)


def _along(function: Entry, value: Any, *axis: Any, **options: Any) -> Any:
    """A function of one array, and of an axis, a shape or a shift."""
    if len(axis) > 1 or options.keys() - {"axis", "keepdims"}:
        refuse(f"an option of numpy's beyond the axis ({', '.join(options) or 'by position'})")
    options = {name: plain(option) for name, option in options.items()}
    return by_numpy(lambda entries: function(entries, *plain(axis), **options), value)


def _reduced(name: str, entries: np.ndarray, axis: Any = None, **options: Any) -> Any:
    """`np.max` or `np.min` as one formula."""
    return arrays.ufunc_for(name, 2, entries).reduce(entries, axis, **options)


_total = partial(_along, np.sum)
_max, _min = (partial(_along, partial(_reduced, name)) for name in ("maximum", "minimum"))


def _mean(value: Any, axis: Any = None, **options: Any) -> Any:
    total = _total(value, axis, **options)
    return total / (array(value).size / array(total).size)


def _variance(value: Any, axis: Any = None, *, ddof: Any = 0) -> Any:
    squares = _total((array(value) - _mean(value, axis, keepdims=True)) ** 2, axis)
    return squares / (array(value).size / array(squares).size - ddof)


def _norm(value: Any, ord: Any = 2, axis: Any = None) -> Any:
    if ord < 1 or isinstance(axis, tuple) or (axis is None and array(value).ndim != 1):
        refuse("np.linalg.norm of a matrix, or of an order below 1,")
    sizes = _array(value, _float) if ord == 2 else entrywise("absolute", value)
    return _max(sizes, axis) if ord == math.inf else _total(sizes**ord, axis) ** (1 / number(ord))


def _each(module: str, names: str, through: Entry | None = None) -> dict[str, Entry]:
    """Without `through`, functions that only pass numbers on or use their operators."""
    functions = {name: getattr(import_module(module), name) for name in names.split()}
    return {name: partial(through, f) if through else f for name, f in functions.items()}


def _ufunc(name: str, inputs: int) -> Entry:
    return (lambda x: entrywise(name, x)) if inputs == 1 else (lambda x, y: entrywise(name, x, y))


TABLE: dict[str, dict[str, Entry]] = {
    "builtins": {
        **_each("builtins", "abs all any bool dict filter iter list map next reversed set slice"),
        **_each("builtins", "sorted str tuple zip"),
        "divmod": lambda x, y: (number(x) // y, number(x) % y),
        "enumerate": lambda items, start=0: ((number(i), x) for i, x in enumerate(items, start)),
        "float": _float,
        "int": _int,
        "len": lambda items: number(len(items)),
        "max": partial(_extreme, max, "maximum"),
        "min": partial(_extreme, min, "minimum"),
        "pow": lambda x, y: apply("power", x, y),
        "range": _Range,
        "round": lambda x, ndigits=None: round(number(x), ndigits),
        "sum": _sum,
    },
    "math": {
        **{x: partial(apply, x) for x in FUNCTIONS if hasattr(math, x) and x != "remainder"},
        **_each("math", "comb factorial gcd isqrt", _on_integers),
        "fsum": lambda items: _float(_sum(items)),
        "hypot": lambda *sides: apply("sqrt", _sum(number(side) * side for side in sides)),
        "isfinite": lambda x: bool(abs(number(x)) < math.inf),
        "isinf": lambda x: bool(abs(number(x)) == math.inf),
        "isnan": lambda x: bool(number(x) != x),
        "log": lambda x, *base: apply("log to a base" if base else "log", x, *base),
        "pow": lambda x, y: apply("power", _float(x), y),
        "prod": lambda items: reduce(operator.mul, items, number(1)),
    },
    "fractions": {"Fraction": lambda x, y=1: number(Fraction(x) if type(x) is str else x) / y},
    "functools": _each("functools", "partial reduce"),
    "itertools": _each("itertools", "accumulate chain combinations pairwise permutations product"),
    "operator": _each("operator", "add sub mul truediv neg"),
    "statistics": dict.fromkeys(("mean", "fmean"), lambda items: _mean(list(items))),
    "numpy": {
        **{x: _ufunc(x, getattr(np, x).nin) for x in FUNCTIONS if hasattr(np, x)},
        **_each("numpy", "all any argmax argmin cumprod cumsum diff prod sort sum", _along),
        **_each("numpy", "copy flip ravel reshape roll transpose", _along),
        **_each("numpy", "append dot inner matmul outer", lambda f, x, y: by_numpy(f, x, y)),
        **dict.fromkeys(("max", "amax"), _max),
        **dict.fromkeys(("min", "amin"), _min),
        "arange": _arange,
        "array": _array,
        "asarray": _asarray,
        "average": lambda x, *, weights=1: _mean(array(x) * weights) / _mean(weights),
        "clip": _clip,
        "concatenate": lambda parts: by_numpy(lambda *entries: np.concatenate(entries), *parts),
        "einsum": lambda subscripts, x, y: by_numpy(partial(np.einsum, subscripts), x, y),
        "eye": lambda n: _array(wrap(np.eye(operator.index(n), dtype=bool)), _float),
        "full": _full,
        "full_like": _full_like,
        "linspace": _linspace,
        "mean": _mean,
        "ones": lambda shape, dtype=_float: _full(shape, 1, dtype),
        "ones_like": lambda like, dtype=None: _full_like(like, 1, dtype),
        "ptp": lambda value, axis=None: _max(value, axis) - _min(value, axis),
        "round": _ufunc("rint", 1),
        "std": lambda *given, **options: entrywise("sqrt", _variance(*given, **options)),
        "var": _variance,
        "where": lambda test, x, y: by_numpy(partial(np.where, array(test).entries != 0), x, y),
        "zeros": lambda shape, dtype=_float: _full(shape, 0, dtype),
        "zeros_like": lambda like, dtype=None: _full_like(like, 0, dtype),
    },
    "numpy.linalg": {"norm": _norm},
    "scipy.special": {
        **{name: _ufunc(name, 1) for name in ("entr", "expit")},
        **{name: _ufunc(name, 2) for name in ("rel_entr", "xlogy")},
        "logsumexp": lambda value: entrywise("log", _total(entrywise("exp", value))),
    },
}
"""By module and name, what each function means."""

_METHODS = "all any argmax argmin clip copy cumprod cumsum dot max mean min prod ravel std sum var"
arrays.METHODS.update({name: TABLE["numpy"][name] for name in _METHODS.split()}, astype=_array)

_OWN: list[Entry] = []


def own(function: Function) -> Function:
    """Marks a function of this package that is written for the table's numbers."""
    _OWN.append(function)
    return function


def entry_for(function: Any) -> Entry | None:
    """What a function means, if the table has it."""
    name = getattr(function, "__name__", None)
    for module, entries in TABLE.items():
        if name in entries and getattr(sys.modules.get(module), name, None) is function:
            return entries[name]
    return function if any(function is each for each in _OWN) else None
