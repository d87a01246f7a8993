"""Vectors and ranges whose length is an unknown, and the table's functions of them.

Such a vector is a rule for one entry at an unknown place. It can be combined with others entry by
entry, and reduced to a sum or a maximum. Whatever else is done to it, such as a `for` statement,
stops the proof for all lengths, and leaves the proofs for each length.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterator
from types import CellType, FunctionType, GeneratorType
from typing import Any, NoReturn

import numpy as np

from exact_ucrl.formulas.arrays import Array, Truth, uses_numpy
from exact_ucrl.formulas.number import Number, fail, number
from exact_ucrl.formulas.reading import View, is_read
from exact_ucrl.formulas.table import TABLE, Entry
from exact_ucrl.inequalities.real import Exact, Real, current

LEFT_OUT = object()
"""The entry of a generator at a place where its `if` is false."""

_PYTHON, _NUMPY = TABLE["builtins"], TABLE["numpy"]
_ENTRIES = {id(entry) for entries in TABLE.values() for entry in entries.values()}


class NeedsLength(Exception):
    """A function did something to a vector that only one of a known length allows."""


class Lengths(Exact):
    """An evaluation that can take unknown lengths."""

    def index(self, length: Real) -> Real:
        """The place, from 0, of the entry that is being reduced over this length."""
        raise NotImplementedError

    def reduce(self, operation: str, length: Real, entry: Callable[[], Any]) -> Real:
        """The "sum" or the "max" of `entry` over all places."""
        raise NotImplementedError

    def is_zero(self, number: Real) -> bool:
        """Whether a formula is plainly 0, whatever its unknowns are."""
        raise NotImplementedError

    def is_whole(self, number: Real) -> bool:
        """Whether a formula is plainly a whole number."""
        raise NotImplementedError


def needs_length(what: str) -> NoReturn:
    fail(NeedsLength(f"it {what}, which needs a known length"))


def _lengths() -> Lengths:
    evaluation = current()
    assert isinstance(evaluation, Lengths)
    return evaluation


def _operators(function: Callable[[Any, Any], Any]) -> tuple[Any, Any]:
    def method(x: Any, y: Any) -> AnyLength:
        if not any(isinstance(z, AnyLength) and z.kind == "array" for z in (x, y)):
            needs_length("joins, repeats or compares whole lists")
        return entrywise(function, x, y)

    return method, lambda x, y: method(y, x)


class AnyLength:
    """`length` ≥ 1 entries. Python has it as a `kind` "sequence", "array" or "iterator"."""

    def __init__(self, length: Real, entry: Callable[[], Any], kind: str = "sequence") -> None:
        self.length, self.entry, self.kind = length, entry, kind
        self.is_used = False

    __array_ufunc__ = None  # so that an array leaves its operators with this to these
    __add__, __radd__ = _operators(operator.add)
    __sub__, __rsub__ = _operators(operator.sub)
    __mul__, __rmul__ = _operators(operator.mul)
    __truediv__, __rtruediv__ = _operators(operator.truediv)
    __pow__, __rpow__ = _operators(operator.pow)
    __lt__, __gt__ = _operators(operator.lt)
    __le__, __ge__ = _operators(operator.le)
    __eq__, __ne__ = _operators(operator.eq)[0], _operators(operator.ne)[0]

    def __neg__(self) -> AnyLength:
        return 0 - self

    def __abs__(self) -> AnyLength:
        return entrywise(abs, self)

    def __matmul__(self, other: Any) -> Any:
        return _dot(self, other)

    __rmatmul__ = __matmul__

    def __iter__(self) -> _Source:
        return _Source(self)

    def __getitem__(self, place: Any) -> Any:
        is_place = isinstance(place, Real) and self.kind != "iterator"
        if not (is_place and _lengths().is_zero(place - _lengths().index(self.length))):
            needs_length("picks single entries")
        return self.entry()

    def __getattr__(self, name: str) -> Any:
        if name == "size":
            return self.length
        if name not in ("sum", "mean", "max", "min", "dot", "all", "any"):
            needs_length(f"uses the attribute {name} of a vector")
        return functools.partial(_EXTENSIONS[_NUMPY[name]], self)

    def _whole(self, *arguments: Any) -> NoReturn:
        needs_length("uses a vector as a whole")

    __len__ = __bool__ = __setitem__ = __contains__ = _whole
    # Another name may hold the same array, and would have to see the change.
    __iadd__ = __isub__ = __imul__ = __itruediv__ = __ipow__ = _whole


class _Source:
    """What a generator iterates over. It gives no entry, since that one would pass for all."""

    def __init__(self, vector: AnyLength) -> None:
        self.vector, self.is_used = vector, False

    def __iter__(self) -> _Source:
        return self

    def __next__(self) -> NoReturn:
        needs_length("goes through the entries one by one")


def _use(iterator: AnyLength | _Source) -> None:
    if iterator.is_used:
        needs_length("uses an iterator twice")
    iterator.is_used = True


def _source(items: Any) -> Any:
    """What a generator expression goes through, and for anything else the thing itself."""
    is_expression = isinstance(items, GeneratorType) and items.__name__ == "<genexpr>"
    return items.gi_frame.f_locals.get(".0") if is_expression and items.gi_frame else items


def _vector(items: Any) -> AnyLength:
    source = _source(items)
    if isinstance(source, _Source):
        _use(source)
        source = source.vector
    if not isinstance(source, AnyLength):
        needs_length("mixes vectors of a known and an unknown length")
    if source.kind == "iterator":
        _use(source)
    if not isinstance(items, GeneratorType):
        return source
    # The expression is run afresh on one entry, with the values that its variables have now.
    code, frame = items.gi_code, items.gi_frame
    assert frame is not None
    if not all(name in frame.f_locals for name in code.co_freevars):
        needs_length("carries a variable from one entry to the next")
    values = [frame.f_locals[name] for name in code.co_freevars]
    cells = tuple(map(CellType, values))
    function = FunctionType(code, frame.f_globals, closure=cells)
    expression = without_state(function, finish=list)

    def entry(_keeps_its_frame: Any = items) -> Any:
        results = expression(iter([source.entry()]))
        if [id(frame.f_locals[name]) for name in code.co_freevars] != [*map(id, values)]:
            needs_length("changes a variable that a generator uses")
        if len(results) > 1:
            needs_length("makes several entries of one")
        return results[0] if results else LEFT_OUT

    return AnyLength(source.length, entry, "iterator")


def without_state(
    function: Callable[..., Any], finish: Callable[[Any], Any] = lambda result: result
) -> Callable[..., Any]:
    """One call can stand for many only if nothing that it reaches changes between them."""
    before = list(_reached(function, set()))

    def call(*arguments: Any) -> Any:
        result = finish(function(*arguments))
        has_changed = [*map(id, _reached(function, set()))] != [*map(id, before)]
        if has_changed or any(map(callable, _reached(result, set()))):
            needs_length("carries a variable from one entry to the next")
        return result

    return call


def _reached(value: Any, seen: set[int]) -> Iterator[Any]:
    """All that a value holds. What comes from outside the formula is watched by its reading."""
    yield value
    if id(value) in seen or type(value) is View or id(value) in _ENTRIES:
        return
    seen.add(id(value))
    parts: Any = ()
    if isinstance(value, FunctionType):
        if is_read(value):
            cells = [cell.cell_contents for cell in value.__closure__ or ()]
            defaults = *(value.__defaults__ or ()), *(value.__kwdefaults__ or {}).values()
            parts = *cells, *defaults, *vars(value).values()
    elif isinstance(value, functools.partial):
        parts = value.func, *value.args, *value.keywords.values()
    elif isinstance(value, tuple | list):
        parts = value
    elif isinstance(value, Array) and value.entries.dtype == object:
        parts = value.entries.flat
    elif not isinstance(value, Number | Truth | AnyLength | int | float | str | None):
        needs_length(f"reaches a {type(value).__name__} from inside a sum")
    for part in parts:
        yield from _reached(part, seen)


def _every_entry(items: Any) -> AnyLength:
    """A vector that has an entry at every place."""
    vector = _vector(items)

    def entry() -> Any:
        if (value := vector.entry()) is LEFT_OUT:
            needs_length("leaves entries out of a list")
        return value

    return AnyLength(vector.length, entry)


def _combined(function: Callable[..., Any], vectors: list[AnyLength], kind: str) -> AnyLength:
    if not all(_lengths().is_zero(one.length - vectors[0].length) for one in vectors):
        needs_length("combines vectors of different lengths")
    combined = AnyLength(vectors[0].length, lambda: function(*(x.entry() for x in vectors)), kind)
    return combined if kind == "iterator" else _evaluated(combined)


def _evaluated(vector: AnyLength) -> AnyLength:
    """Python computes a list at once, so each entry must have a value even if none is used."""
    _lengths().reduce("sum", vector.length, lambda: vector.entry() is None)
    return vector


def _broadcast(function: Callable[..., Any], *values: Any) -> AnyLength:
    uses_numpy()
    length = next(x.length for x in values if isinstance(x, AnyLength))

    def vector(value: Any) -> AnyLength:
        if isinstance(value, AnyLength) and value.kind != "iterator":
            return value
        entry = number(value)
        return AnyLength(length, lambda: entry)

    return _combined(function, [vector(value) for value in values], "array")


def entrywise(function: Callable[..., Any], *values: Any) -> AnyLength:
    """A function of numbers, on arrays of an unknown length and on single numbers."""

    def of_numbers(*entries: Any) -> Any:
        numbers = [entry for entry in entries if not isinstance(entry, bool | Truth)]
        if not (numbers and all(isinstance(entry, Number) for entry in numbers)):
            needs_length("computes with an array that does not hold numbers")
        return function(*entries)

    return _broadcast(of_numbers, *values)


def _reduce(operation: str, items: Any, term: Callable[[Any], Any] = number) -> Real:
    """An entry that is left out counts as 0."""
    vector = _vector(items)

    def entry() -> Any:
        return 0 if (value := vector.entry()) is LEFT_OUT else term(value)

    return _lengths().reduce(operation, vector.length, entry)


def _sum(items: Any) -> Any:
    return _reduce("sum", items)


def _max(items: Any) -> Real:
    return _reduce("max", _every_entry(items))


def _min(items: Any) -> Real:
    return -_max(_combined(operator.neg, [_every_entry(items)], "iterator"))


def _any(items: Any) -> Any:
    return _reduce("max", items, bool) > 0


def _all(items: Any) -> Any:
    return _reduce("max", items, operator.not_) <= 0


def _dot(first: Any, second: Any) -> Any:
    return _sum(entrywise(operator.mul, _every_entry(first), _every_entry(second)))


def _mean(items: Any) -> Any:
    return _sum(vector := _every_entry(items)) / vector.length


def _variance(items: Any) -> Any:
    return _mean(entrywise(operator.sub, items, _mean(items)) ** 2)


def _norm(items: Any, ord: Any = 2) -> Any:
    sizes = entrywise(abs, items)
    return _max(sizes) if ord == np.inf else _sum(sizes**ord) ** (1 / number(ord))


def _range(first: Any, stop: Any = None) -> Any:
    start, stop = map(Real.of, (0, first) if stop is None else (first, stop))
    if not (_lengths().is_whole(start) and _lengths().is_whole(stop)):
        needs_length("counts to a number that may not be whole")
    return counted(start, stop - start)


def counted(start: Any, length: Any) -> Any:
    """The whole numbers from `start`, if `length` is an unknown."""
    if length <= 0:
        return ()
    return AnyLength(length, lambda: start + _lengths().index(length))


def _enumerate(items: Any, start: Any = 0) -> AnyLength:
    vector = _every_entry(items)
    return _combined(lambda *pair: pair, [counted(start, vector.length), vector], "iterator")


def _listed(items: Any) -> AnyLength:
    return _evaluated(_every_entry(items))


_REDUCTIONS = {"sum": _sum, "max": _max, "min": _min, "any": _any, "all": _all}
_EXTENSIONS: dict[Any, Entry] = {
    **{table[name]: f for name, f in _REDUCTIONS.items() for table in (_PYTHON, _NUMPY)},
    **{_NUMPY[name]: _dot for name in ("dot", "inner", "matmul")},
    **{_NUMPY[name]: lambda items: entrywise(number, items) for name in ("array", "asarray")},
    _PYTHON["len"]: lambda vector: vector.length,
    _PYTHON["range"]: _range,
    _PYTHON["list"]: _listed,
    _PYTHON["tuple"]: _listed,
    _PYTHON["enumerate"]: _enumerate,
    _PYTHON["zip"]: lambda *items, strict=False: _combined(
        lambda *entries: entries, [*map(_every_entry, items)], "iterator"
    ),
    _PYTHON["map"]: lambda function, *items: _combined(
        without_state(function), [*map(_every_entry, items)], "iterator"
    ),
    _NUMPY["mean"]: _mean,
    _NUMPY["var"]: _variance,
    _NUMPY["std"]: lambda items: _variance(items).sqrt(),
    _NUMPY["ptp"]: lambda items: _max(items) - _min(items),
    _NUMPY["where"]: functools.partial(_broadcast, lambda test, x, y: x if test else y),
    TABLE["numpy.linalg"]["norm"]: _norm,
}


def extended(function: Any, entry: Entry) -> Entry:
    """The table's `entry` for a function, made to take unknown lengths too."""
    extension = _EXTENSIONS.get(entry)
    if not extension and (isinstance(function, np.ufunc) or function is np.clip):
        extension = functools.partial(entrywise, entry)

    def is_unknown(value: Any) -> bool:
        if function is range:
            return isinstance(value, Real) and value.value is None
        return isinstance(_source(value), AnyLength | _Source)

    def call(*arguments: Any, **keywords: Any) -> Any:
        if extension and any(map(is_unknown, arguments)):
            return extension(*arguments, **keywords)
        return entry(*arguments, **keywords)

    return call if extension else entry
