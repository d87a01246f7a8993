"""The table's arrays. numpy arranges their entries, and never computes one."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from exact_ucrl.formulas.number import (
    EVALUATION,
    NoValue,
    Number,
    Truth,
    Undefined,
    apply,
    number,
    refuse,
)

METHODS: dict[str, Callable[..., Any]] = {}
"""The functions of the table that an array has as methods too."""


def _operators(name: str) -> tuple[Callable[..., Any], ...]:
    def in_place(self: Array, other: Any) -> Array:
        self[...] = entrywise(name, self, other)
        return self

    return (lambda x, y: entrywise(name, x, y)), (lambda x, y: entrywise(name, y, x)), in_place


def _comparison(compare: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda x, y: test(compare, x, y)


def _logical(function: np.ufunc) -> Callable[..., Any]:
    def method(*values: Any) -> Any:
        if not all(array(value).entries.dtype == bool for value in values):
            refuse("a bitwise operation on an array of numbers")
        return wrap(function(*(array(value).entries for value in values)))

    return method


class Array:
    """`entries` holds numbers of ours, or booleans.

    `of_floats` is true if numpy is sure to have made floats of them, and not integers.
    """

    def __init__(self, entries: np.ndarray, of_floats: bool = False) -> None:
        self.entries, self.of_floats = entries, of_floats

    __add__, __radd__, __iadd__ = _operators("add")
    __sub__, __rsub__, __isub__ = _operators("subtract")
    __mul__, __rmul__, __imul__ = _operators("multiply")
    __truediv__, __rtruediv__, __itruediv__ = _operators("divide")
    __pow__, __rpow__, __ipow__ = _operators("power")
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators("floor_divide")
    __mod__, __rmod__, __imod__ = _operators("remainder")
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)
    __eq__, __ne__ = _comparison(operator.eq), _comparison(operator.ne)
    __and__ = __rand__ = _logical(np.logical_and)
    __or__ = __ror__ = _logical(np.logical_or)
    __invert__ = _logical(np.logical_not)

    def __neg__(self) -> Any:
        return entrywise("negative", self)

    def __abs__(self) -> Any:
        return entrywise("absolute", self)

    def __matmul__(self, other: Any) -> Any:
        return product(np.matmul, self, other)

    def __rmatmul__(self, other: Any) -> Any:
        return product(np.matmul, other, self)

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
        new = array(value).entries
        if self.entries.dtype != bool:
            new = numbers_of(value)
            if not (self.of_floats or all(x.is_integer() for x in new.flat)):
                refuse("a fraction in what may be an array of integers", "use dtype=float")
        self.entries[plain(index)] = new if new.ndim else new[()]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name == "T":
            return wrap(self.entries.T, self.of_floats)
        if name == "shape":
            return tuple(map(number, self.entries.shape))
        if name in ("size", "ndim"):
            return number(getattr(self.entries, name))
        if name not in METHODS:
            refuse(f"the attribute {name} of an array")
        return functools.partial(METHODS[name], self)


def wrap(entries: Any, of_floats: bool = False) -> Any:
    """What numpy made of some entries, as the formula sees it."""
    EVALUATION.get().used_numpy = True
    if isinstance(entries, np.ndarray):
        if entries.ndim:
            is_typed = entries.dtype not in (object, bool)
            return Array(_each(number, entries.astype(object)) if is_typed else entries, of_floats)
        entries = entries[()]
    return Truth(bool(entries)) if isinstance(entries, bool | np.bool_) else number(entries)


def plain(value: Any) -> Any:
    """An index, an axis or a shape, as numpy takes it."""
    if isinstance(value, Array):
        return (
            value.entries if value.entries.dtype == bool else _each(int, value.entries).astype(int)
        )
    if isinstance(value, tuple | list):
        return (tuple if isinstance(value, tuple) else list)(map(plain, value))
    if isinstance(value, Truth):
        return bool(value)
    return operator.index(value) if isinstance(value, Number) else value


def _each(function: Callable[..., Any], *arrays: np.ndarray) -> np.ndarray:
    places = np.broadcast(*arrays)
    EVALUATION.get().work(places.size)
    results = (function(*entries) for entries in places)
    return np.fromiter(results, object, places.size).reshape(places.shape)


def array(value: Any) -> Array:
    """Anything that numpy takes for an array. It has no dimension if the value is one number."""
    EVALUATION.get().used_numpy = True
    if isinstance(value, Array):
        return value
    if isinstance(value, bool | Truth):
        return Array(np.array(bool(value)))
    if isinstance(value, Iterator | set | frozenset | dict):
        refuse("a generator or a set passed to numpy", "numpy takes it for one object, so list it")
    if not hasattr(type(value), "__len__"):
        entries = np.empty((), object)
        entries[()] = number(value)
        return Array(entries)
    parts = [array(part) for part in value]
    of_floats = getattr(type(value), "of_floats", False) or any(x.of_floats for x in parts)
    if not all(part.entries.dtype == bool for part in parts):
        parts = [Array(numbers_of(part)) for part in parts]
    return Array(np.stack([x.entries for x in parts]) if parts else np.empty(0, object), of_floats)


def numbers_of(value: Any) -> np.ndarray:
    """The entries, with booleans as 0 and 1."""
    entries = array(value).entries
    return _each(lambda x: number(bool(x)), entries) if entries.dtype == bool else entries


def as_numpy_does(name: str, *arguments: Number) -> Number:
    """A function of numbers. Outside its domain numpy goes on, with something that is no number."""
    evaluation = EVALUATION.get()
    failure, evaluation.inside_numpy = evaluation.failure, True
    try:
        return apply(name, *arguments)
    except Undefined as error:
        evaluation.failure = failure
        return NoValue(error)
    finally:
        evaluation.inside_numpy = False


def _not_all_booleans(arrays: list[Array]) -> None:
    if all(one.entries.dtype == bool for one in arrays):
        refuse("numpy's arithmetic on booleans alone", "multiply one of them by 1")


def entrywise(name: str, *values: Any) -> Any:
    arrays = [array(value) for value in values]
    if name == "multiply" and all(one.entries.dtype == bool for one in arrays):
        return arrays[0] & arrays[1]
    _not_all_booleans(arrays)
    entries = _each(functools.partial(as_numpy_does, name), *map(numbers_of, arrays))
    return wrap(entries, name in ("divide", "sqrt", "log", "exp") or _any_of_floats(arrays))


def _any_of_floats(arrays: list[Array]) -> bool:
    return any(one.of_floats for one in arrays)


def test(function: Callable[..., Any], *values: Any) -> Any:
    """A function that is true or false, of each entry."""
    answers = _each(lambda *entries: bool(function(*entries)), *map(numbers_of, values))
    return wrap(answers.astype(bool))


def product(function: Callable[..., Any], first: Any, second: Any) -> Any:
    """`np.dot` or one like it, which only adds and multiplies the entries."""
    _not_all_booleans(arrays := [array(first), array(second)])
    return wrap(function(*map(numbers_of, arrays)), _any_of_floats(arrays))


def along(function: Callable[[list[Any]], Any], value: Any, axis: Any, keepdims: Any) -> Any:
    """A function of a list of numbers, on all entries or on each line of them along `axis`."""
    entries, of_floats = numbers_of(value), array(value).of_floats
    axes = list(range(entries.ndim)) if axis is None else np.atleast_1d(plain(axis)).tolist()
    moved = np.moveaxis(entries, axes, range(-len(axes), 0))
    results = np.empty(moved.shape[: moved.ndim - len(axes)], object)
    for place in np.ndindex(results.shape):
        results[place] = function(list(moved[(*place, ...)].flat))
    return wrap(np.expand_dims(results, axes) if keepdims else results, of_floats)


def arranged(function: Callable[..., Any], joins: bool = False) -> Callable[..., Any]:
    """A function of numpy's that moves the entries of an array, or `joins` several."""

    def call(value: Any, *arguments: Any, axis: Any = ...) -> Any:
        arrays = [array(part) for part in value] if joins else [array(value)]
        entries = [numbers_of(part) for part in arrays] if joins else arrays[0].entries
        options = {} if axis is ... else {"axis": plain(axis)}
        return wrap(function(entries, *plain(arguments), **options), _any_of_floats(arrays))

    return call


def filled(shape: Any, value: Any, of_floats: bool) -> Any:
    EVALUATION.get().work(math.prod(np.atleast_1d(plain(shape)).tolist()))
    return wrap(np.broadcast_to(array(value).entries, plain(shape)).copy(), of_floats)
