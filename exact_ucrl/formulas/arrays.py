"""The table's arrays. numpy arranges their entries, and computes only by the entries' operators."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from exact_ucrl.formulas.elementary import FUNCTIONS
from exact_ucrl.formulas.number import EVALUATION, NoValue, Number, Undefined, apply, number, refuse

METHODS: dict[str, Callable[..., Any]] = {}
"""The functions of the table that an array has as methods too."""


class Array(np.lib.mixins.NDArrayOperatorsMixin):
    """`entries` holds numbers of ours, or booleans.

    `of_floats` is true if numpy is sure to have made floats of them, and not integers.
    """

    def __init__(self, entries: np.ndarray, of_floats: bool = False) -> None:
        self.entries, self.of_floats = entries, of_floats

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, out: Any = ()) -> Any:
        """Every operator. `out` has the left side of one such as `+=`."""
        if ufunc in (np.add, np.invert) and all(isinstance(x, bool | Truth) for x in inputs):
            what = "the sum of two comparisons" if ufunc is np.add else "~ of a single comparison"
            refuse(what, "numpy and Python differ on it, so write int(…) or `not`")
        name = ufunc.__name__
        result = entrywise(name, *inputs) if name in FUNCTIONS else by_numpy(ufunc, *inputs)
        if not (out and self.entries.ndim and out[0] is self):
            return result
        self[...] = result
        return self

    def __bool__(self) -> bool:
        return bool(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __iter__(self) -> Iterator[Any]:
        return (wrap(row, self.of_floats) for row in self.entries)

    def __getitem__(self, index: Any) -> Any:
        return wrap(self.entries[plain(index)], self.of_floats)

    def __setitem__(self, index: Any, value: Any) -> None:
        if not self.entries.flags.writeable:
            refuse("a change to an array from outside the formula", "work on a copy")
        new = numbers_of(value)
        if not (self.of_floats or all(number(x).is_integer() for x in new.flat)):
            refuse("a fraction in what may be an array of integers", "use dtype=float")
        self.entries[plain(index)] = new[()]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name == "T":
            return wrap(self.entries.T, self.of_floats)
        if name in ("size", "ndim"):
            return number(getattr(self.entries, name))
        if name == "shape":
            return tuple(map(number, self.entries.shape))
        if name not in METHODS:
            refuse(f"the attribute {name} of an array")
        return functools.partial(METHODS[name], self)


class Truth(Array):
    """The result of a comparison once numpy is in use. It may be Python's boolean or numpy's."""


def uses_numpy() -> None:
    EVALUATION.get().truth = lambda answer: Truth(np.array(answer))


def wrap(result: Any, of_floats: bool = False) -> Any:
    """What numpy made of some entries, as the formula sees it."""
    uses_numpy()
    if (entries := np.asarray(result)).dtype == bool:
        return Array(entries) if entries.ndim else Truth(entries)
    if entries.dtype != object:
        entries, of_floats = _as_numbers(entries), False
    EVALUATION.get().from_numpy(entries.flat)
    return Array(entries, of_floats) if entries.ndim else number(entries[()])


def plain(value: Any) -> Any:
    """An index, an axis or a shape, as numpy takes it."""
    if isinstance(value, Array):
        is_mask = value.entries.dtype == bool
        return value.entries if is_mask else np.array(plain(value.entries.tolist()), int)
    if isinstance(value, tuple | list):
        return (tuple if isinstance(value, tuple) else list)(map(plain, value))
    return operator.index(value) if isinstance(value, Number) else value


def array(value: Any) -> Array:
    """Anything that numpy takes for an array. It has no dimension if the value is one number."""
    if isinstance(value, Array):
        return value
    if isinstance(value, str | dict) or not hasattr(type(value), "__getitem__"):
        return Array(np.array(value) if type(value) is bool else np.array(number(value), object))
    entries, of_floats = _operands(value)
    stacked = np.stack(entries) if entries else np.empty(0, object)
    return Array(stacked, of_floats or getattr(value, "of_floats", False))


def _as_numbers(entries: np.ndarray) -> np.ndarray:
    return np.fromiter(map(number, entries.astype(object).flat), object).reshape(entries.shape)


def numbers_of(value: Any) -> np.ndarray:
    """The entries, with booleans as 0 and 1."""
    entries = array(value).entries
    return _as_numbers(entries) if entries.dtype == bool else entries


def _operands(values: Any) -> tuple[list[np.ndarray], bool]:
    """The entries of each, as booleans only if all are, and whether numpy makes floats of them."""
    arrays = [array(value) for value in values]
    are_booleans = all(x.entries.dtype == bool for x in arrays)
    entries = [x.entries if are_booleans else numbers_of(x) for x in arrays]
    return entries, any(x.of_floats for x in arrays)


def by_numpy(function: Callable[..., Any], *values: Any, of_floats: bool = False) -> Any:
    """A function of numpy's that only moves entries and uses their operators."""
    entries, has_floats = _operands(values)
    with np.errstate(all="ignore"):
        return wrap(function(*entries), of_floats or has_floats)


def ufunc_for(name: str, inputs: int, entries: np.ndarray) -> np.ufunc:
    """One of `FUNCTIONS`. Booleans hold nothing of ours, and are left to numpy's own."""
    if entries.dtype == bool:
        return getattr(np, name)
    return np.frompyfunc(functools.partial(_as_numpy_does, name), inputs, 1, identity=None)


def entrywise(name: str, *values: Any) -> Any:
    is_float = name in ("divide", "sqrt", "log", "exp")
    return by_numpy(lambda *x: ufunc_for(name, len(x), x[0])(*x), *values, of_floats=is_float)


def _as_numpy_does(name: str, *arguments: Number) -> Number:
    """Outside the domain of a function numpy goes on, with something that is no number."""
    evaluation = EVALUATION.get()
    failure, evaluation.inside_numpy = evaluation.failure, True
    try:
        return apply(name, *arguments)
    except Undefined as error:
        evaluation.failure = failure
        return NoValue(error)
    finally:
        evaluation.inside_numpy = False
