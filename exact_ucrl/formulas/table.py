"""The closed table: every function of a library that a formula may call, and what it means.

An entry takes only the arguments that it names. So an option such as `out=` is refused, and is
never ignored. Nothing here can tell an int from a float, draws a random number or keeps a state.
"""

from __future__ import annotations

import builtins
import functools
import itertools
import math
import operator
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from typing import Any, TypeVar

import numpy as np

from exact_ucrl.formulas import arrays
from exact_ucrl.formulas.arrays import Array, along, arranged, array, entrywise, filled, plain, wrap
from exact_ucrl.formulas.elementary import DEFINITIONS, PRIMITIVES
from exact_ucrl.formulas.number import EVALUATION, Number, apply, number, refuse, truth

Entry = Callable[..., Any]
Function = TypeVar("Function", bound=Entry)

_LARGEST_FACTORIAL = 100_000


# Python's own functions


class _Range(Sequence):
    def __init__(self, *bounds: Any) -> None:
        self.range = range(*bounds)

    def __len__(self) -> int:
        return len(self.range)

    def __iter__(self) -> Iterator[Number]:
        EVALUATION.get().work(len(self))
        return map(number, self.range)

    def __getitem__(self, index: Any) -> Any:
        item = self.range[index]
        return _Range(item.start, item.stop, item.step) if type(item) is range else number(item)


def _sum(items: Iterable[Any], start: Any = 0) -> Any:
    return functools.reduce(operator.add, items, number(start) if type(start) is int else start)


def _product(items: Iterable[Any], *, start: Any = 1) -> Any:
    return functools.reduce(operator.mul, items, number(start))


def _extreme(builtin: Entry, name: str) -> Entry:
    """`max` or `min` as one formula, where Python would split into cases."""

    def extreme(*arguments: Any, **options: Any) -> Any:
        items = list(arguments[0] if len(arguments) == 1 else arguments)
        if (
            items
            and "key" not in options
            and all(isinstance(x, Number | int | float) for x in items)
        ):
            return functools.reduce(functools.partial(apply, name), map(number, items))
        return builtin(items, **options)

    return extreme


_max, _min = _extreme(max, "maximum"), _extreme(min, "minimum")


def _int(value: Any = 0) -> Number:
    return apply("trunc", int(value) if isinstance(value, str) else value)


def _float(value: Any = 0) -> Number:
    return number(float(value) if isinstance(value, str) else value) / 1


def _isinstance(value: Any, kinds: Any) -> bool:
    if not set(kinds if isinstance(kinds, tuple) else [kinds]) <= {list, tuple, dict, str}:
        refuse("isinstance, but for list, tuple, dict and str,")
    return isinstance(value, kinds)


def _on_integers(function: Entry) -> Entry:
    def call(*arguments: Any) -> Number:
        integers = [operator.index(argument) for argument in arguments]
        if function in (math.factorial, math.comb) and integers[-1] > _LARGEST_FACTORIAL:
            refuse(f"math.{function.__name__} beyond {_LARGEST_FACTORIAL:,}")
        return number(function(*integers))

    return call


def _log(x: Any, base: Any = None) -> Number:
    return apply("log", x) if base is None else apply("log to a base", x, base)


def _mean(items: Iterable[Any]) -> Any:
    listed = list(items)
    return _sum(listed) / len(listed)


def _is_infinite(x: Any) -> Any:
    return truth(bool(number(x) == math.inf or number(x) == -math.inf))


# numpy's functions


def _of_dtype(made: Any, dtype: Any) -> Any:
    if dtype is None:
        return made
    if dtype is _float or dtype == "float64":
        return wrap(arrays.numbers_of(made).copy(), of_floats=True)
    if dtype is _int:
        return wrap(arrays.numbers_of(entrywise("trunc", 1 * made)))
    refuse("a dtype other than float and int")


def _array(value: Any, dtype: Any = None) -> Any:
    made = array(value)
    return _of_dtype(wrap(made.entries.copy(), made.of_floats), dtype)


def _asarray(value: Any, dtype: Any = None) -> Any:
    if isinstance(value, Array) and (dtype is None or (dtype is _float and value.of_floats)):
        return value
    return _array(value, dtype)


def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Any:
    return _of_dtype(filled(shape, fill_value, of_floats=False), dtype)


def _full_like(like: Any, fill_value: Any, dtype: Any = None) -> Any:
    model = array(like)
    made = array(filled(model.entries.shape, 0, model.of_floats))
    made = array(_of_dtype(made, dtype))
    if model.entries.dtype == bool and dtype is None:
        refuse("an array made like one of booleans", "give it a dtype")
    made[...] = fill_value
    return wrap(made.entries, made.of_floats)


def _arange(*bounds: Any, dtype: Any = None) -> Any:
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    count = math.ceil((number(stop) - start) / step)
    return _array([start + k * step for k in _Range(count)], dtype)


def _linspace(start: Any, stop: Any, num: Any = 50, endpoint: bool = True) -> Any:
    step = (number(stop) - start) / max(operator.index(num) - bool(endpoint), 1)
    return _array([start + k * step for k in _Range(num)], _float)


def _where(condition: Any, x: Any, y: Any) -> Any:
    chosen = array(arrays.test(bool, condition)).entries
    entries = np.where(chosen, arrays.numbers_of(x), arrays.numbers_of(y))
    return wrap(entries, array(x).of_floats or array(y).of_floats)


def _clip(value: Any, low: Any = None, high: Any = None) -> Any:
    value = value if low is None else entrywise("maximum", value, low)
    return value if high is None else entrywise("minimum", value, high)


def _reduction(function: Callable[[list[Any]], Any]) -> Entry:
    return lambda value, axis=None, *, keepdims=False: along(function, value, axis, keepdims)


_numpy_sum, _numpy_max, _numpy_min = map(_reduction, (_sum, _max, _min))


def _logical(function: Entry) -> Entry:
    return lambda value, axis=None: arrays.test(
        bool, along(lambda items: number(function(items)), value, axis, False)
    )


def _numpy_mean(value: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return along(_mean, value, axis, keepdims)


def _variance(value: Any, axis: Any = None, *, ddof: Any = 0) -> Any:
    def variance(items: list[Any]) -> Any:
        mean = _mean(items)
        return _sum((x - mean) ** 2 for x in items) / (len(items) - ddof)

    return along(variance, value, axis, False)


def _average(value: Any, *, weights: Any = None) -> Any:
    if weights is None:
        return _numpy_mean(value)
    return _numpy_sum(entrywise("multiply", value, weights)) / _numpy_sum(weights)


def _norm(value: Any, ord: Any = None, axis: Any = None) -> Any:
    if ord is not None and axis is None and array(value).entries.ndim != 1:
        refuse("np.linalg.norm of a matrix")
    if ord is None or ord == 2:
        return entrywise("sqrt", _numpy_sum(entrywise("multiply", value, value), axis))
    sizes = entrywise("absolute", value)
    if ord == math.inf:
        return _numpy_max(sizes, axis)
    if ord < 1:
        refuse("np.linalg.norm of an order below 1")
    return _numpy_sum(sizes**ord, axis) ** (1 / number(ord))


def _einsum(subscripts: str, first: Any, second: Any) -> Any:
    return arrays.product(functools.partial(np.einsum, subscripts), first, second)


def _of_a_vector(function: Callable[[list[Any]], Iterable[Any]]) -> Entry:
    def call(value: Any) -> Any:
        if array(value).entries.ndim != 1:
            refuse("sorting, differencing or accumulating a matrix")
        return _array(
            list(function(list(arrays.numbers_of(value)))),
            _float if array(value).of_floats else None,
        )

    return call


def _place_of(extreme: Entry) -> Entry:
    return _reduction(lambda items: number(extreme(range(len(items)), key=items.__getitem__)))


def _entrywise(name: str, inputs: int) -> Entry:
    if inputs == 1:
        return lambda x: entrywise(name, x)
    return lambda x, y: entrywise(name, x, y)


def _same(module: Any, names: str) -> dict[str, Entry]:
    """Functions that only pass numbers on, compare them or use their operators."""
    return {name: getattr(module, name) for name in names.split()}


_FUNCTIONS = *PRIMITIVES, *DEFINITIONS

TABLE: dict[str, dict[str, Entry]] = {
    "builtins": {
        **_same(builtins, "abs all any bool dict filter iter list map next reversed set slice"),
        **_same(builtins, "sorted tuple zip str"),
        "divmod": lambda x, y: (number(x) // y, number(x) % y),
        "enumerate": lambda items, start=0: zip(
            map(number, itertools.count(int(start))), items, strict=False
        ),
        "float": _float,
        "int": _int,
        "isinstance": _isinstance,
        "len": lambda items: number(len(items)),
        "max": _max,
        "min": _min,
        "pow": lambda x, y: apply("power", x, y),
        "range": _Range,
        "round": lambda x, ndigits=None: round(number(x), ndigits),
        "sum": _sum,
    },
    "math": {
        **{
            name: functools.partial(apply, name)
            for name in _FUNCTIONS
            if name != "remainder" and hasattr(math, name)
        },
        **{
            name: _on_integers(getattr(math, name))
            for name in ("comb", "factorial", "gcd", "isqrt")
        },
        "fsum": _sum,
        "hypot": lambda *sides: apply("sqrt", _sum(number(side) * side for side in sides)),
        "isfinite": lambda x: not _is_infinite(x),
        "isinf": _is_infinite,
        "isnan": lambda x: number(x) != number(x),
        "log": _log,
        "pow": lambda x, y: apply("power", _float(x), y),
        "prod": _product,
    },
    "fractions": {
        "Fraction": lambda top=0, bottom=1: (
            number(Fraction(top) if isinstance(top, str) else top) / bottom
        )
    },
    "functools": _same(functools, "partial reduce"),
    "itertools": _same(itertools, "accumulate chain combinations pairwise permutations product"),
    "operator": _same(operator, "add sub mul truediv neg"),
    "statistics": {"mean": _mean, "fmean": _mean},
    "numpy": {
        **{
            name: _entrywise(name, getattr(np, name).nin)
            for name in _FUNCTIONS
            if hasattr(np, name)
        },
        **{
            name: functools.partial(arrays.product, getattr(np, name))
            for name in ("dot", "inner", "matmul", "outer")
        },
        **{
            name: arranged(getattr(np, name))
            for name in ("flip", "ravel", "reshape", "roll", "transpose")
        },
        **{name: arranged(getattr(np, name), joins=True) for name in ("concatenate", "stack")},
        "all": _logical(all),
        "amax": _numpy_max,
        "amin": _numpy_min,
        "any": _logical(any),
        "append": lambda x, y: _array([*array(x).entries.flat, *array(y).entries.flat]),
        "arange": _arange,
        "argmax": _place_of(max),
        "argmin": _place_of(min),
        "array": _array,
        "asarray": _asarray,
        "average": _average,
        "clip": _clip,
        "copy": lambda value: _array(value),
        "cumprod": _of_a_vector(lambda items: itertools.accumulate(items, operator.mul)),
        "cumsum": _of_a_vector(itertools.accumulate),
        "diff": _of_a_vector(lambda items: map(operator.sub, items[1:], items)),
        "einsum": _einsum,
        "eye": lambda n: _array([[i == j for j in range(n)] for i in range(n)], _float),
        "float64": lambda value: _array(value, _float),
        "full": _full,
        "full_like": _full_like,
        "isfinite": lambda value: arrays.test(lambda x: not _is_infinite(x), value),
        "isinf": lambda value: arrays.test(_is_infinite, value),
        "isnan": lambda value: arrays.test(operator.ne, value, value),
        "linspace": _linspace,
        "max": _numpy_max,
        "mean": _numpy_mean,
        "min": _numpy_min,
        "ones": lambda shape, dtype=_float: _full(shape, 1, dtype),
        "ones_like": lambda like, dtype=None: _full_like(like, 1, dtype),
        "prod": _reduction(_product),
        "ptp": _reduction(lambda items: _max(items) - _min(items)),
        "round": lambda value: entrywise("rint", value),
        "sort": _of_a_vector(sorted),
        "std": lambda value, axis=None, *, ddof=0: entrywise(
            "sqrt", _variance(value, axis, ddof=ddof)
        ),
        "sum": _numpy_sum,
        "var": _variance,
        "where": _where,
        "zeros": lambda shape, dtype=_float: _full(shape, 0, dtype),
        "zeros_like": lambda like, dtype=None: _full_like(like, 0, dtype),
    },
    "numpy.linalg": {"norm": _norm},
    "scipy.special": {
        **{name: _entrywise(name, 1) for name in ("entr", "expit")},
        **{name: _entrywise(name, 2) for name in ("rel_entr", "xlogy")},
        "logsumexp": lambda value: entrywise("log", _numpy_sum(entrywise("exp", value))),
    },
}
"""By module and name, what each function means."""

_METHODS = "all any argmax argmin clip copy cumprod cumsum dot max mean min prod ravel std sum var"
arrays.METHODS.update(
    {name: TABLE["numpy"][name] for name in _METHODS.split()},
    astype=_array,
    flatten=lambda value: _array(value).ravel(),
    reshape=lambda value, *shape: wrap(value.entries.reshape(*plain(shape)), value.of_floats),
    tolist=lambda value: [row.tolist() if isinstance(row, Array) else row for row in value],
)

_OWN: set[Entry] = set()


def own(function: Function) -> Function:
    """Marks a function of this package that is written for the table's numbers."""
    _OWN.add(function)
    return function


def entry_for(function: Any) -> Entry | None:
    """What a function means, if the table has it."""
    if any(function is each for each in _OWN):
        return function
    name = getattr(function, "__name__", None)
    for module, entries in TABLE.items():
        if name in entries and getattr(sys.modules.get(module), name, None) is function:
            return entries[name]
    return None
