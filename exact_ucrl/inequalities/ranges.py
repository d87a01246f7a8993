"""The values that a variable may take.

A range is made of axes, one for each number that the search can move. A key names a point of one
axis, and a range builds its value from the keys of its axes.
"""

from __future__ import annotations

import math
import numbers
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_DOWN, ROUND_UP, Context, Decimal
from fractions import Fraction
from random import Random
from typing import Any

import numpy as np

from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.formulas.arrays import Array
from exact_ucrl.inequalities.real import Real, real

_DIGITS = 15
_WAYS = ROUND_DOWN, ROUND_UP
_LARGEST = 1e300
_LONGEST_KEY = 2**200
_LONGEST_VECTOR = 10_000

ANY_SIZE = range(1, sys.maxsize)


@dataclass(frozen=True)
class Sequences:
    """The range of all tuples of 1 to `longest` entries from `values`.

    Parameters
    ----------
    values : list or range
        What each entry may be.
    longest : int
        The greatest length.
    """

    values: Iterable[Any]
    longest: int


@dataclass(frozen=True)
class Vector:
    """The range of all tuples of `n` real numbers from `low` to `high`, ends included.

    Parameters
    ----------
    n : int or str
        The length, or a name for any length. Ranges that name one length share it.
    low, high : number
        The bounds on each entry. Either may be infinite.
    """

    n: int | str
    low: Any = -math.inf
    high: Any = math.inf


@dataclass(frozen=True)
class Simplex:
    """The range of all distributions on `n` outcomes, as tuples. Entries may be 0.

    Parameters
    ----------
    n : int or str
        The number of outcomes, or a name for any number, as for a `Vector`.
    """

    n: int | str


@dataclass(frozen=True)
class Models:
    """The range of all finite MDPs of these sizes, with rewards in [0, 1].

    A function receives an object with `transitions[s, a, t]`, `rewards[s, a]`, `horizon`, `states`
    and `actions`. The models of one lemma share their sizes, and so does a `Vector` or a `Simplex`
    whose length is named "states", "actions" or "horizon".

    Parameters
    ----------
    states, actions, horizon : int or range
        The sizes.
    """

    states: int | range
    actions: int | range
    horizon: int | range


@dataclass(frozen=True)
class Model:
    """One point of `Models`. Its numbers are exact in a proof, and floats in a finding."""

    transitions: Any
    rewards: Any
    horizon: Any
    states: Any
    actions: Any

    def converted(self, convert: Callable[[Real], Any]) -> Model:
        """With numpy's arrays and Python's ints."""
        sizes = map(int, (self.horizon, self.states, self.actions))
        arrays = (x.entries for x in (self.transitions, self.rewards))
        plain = (np.array([convert(x) for x in one.flat]).reshape(one.shape) for one in arrays)
        return Model(*(x if x.dtype == object else x.astype(float) for x in plain), *sizes)


class Entries(tuple):
    """A vector as a function receives it. For a tuple, `u + v` and `2 * v` would mean joining."""

    of_floats = True

    def _refuse(self, other: Any) -> Any:
        if isinstance(other, Array | np.ndarray):
            return NotImplemented
        raise InputError(
            "a Vector or Simplex arrives as a tuple, which has no arithmetic: write np.array(v) "
            "to compute entry by entry, or (*u, *v) to join two"
        )

    __add__ = __radd__ = __mul__ = __rmul__ = __sub__ = __matmul__ = _refuse

    def __getitem__(self, index: Any) -> Any:
        item = super().__getitem__(index)
        return Entries(item) if isinstance(index, slice) else item


@dataclass(frozen=True)
class Finite:
    """An axis whose keys are 0..size−1, the simplest first. `steps` is set for a `range`."""

    size: int
    value: Callable[[int], Any]
    steps: range | None = None

    @property
    def corners(self) -> tuple[int, ...]:
        return tuple(dict.fromkeys((0, self.size - 1)))

    far = ()

    def clip(self, key: Any) -> int:
        return min(max(round(key), 0), self.size - 1)

    def draw(self, random: Random) -> int:
        # Half of the draws spread over the orders of magnitude: small cases break most claims.
        bits = random.randint(0, self.size.bit_length()) if random.random() < 0.5 else None
        return random.randrange(self.size if bits is None else min(self.size, 2**bits))

    def near(self, key: int, random: Random, scale: float) -> int:
        reach = 2 ** random.randint(0, self.size.bit_length())
        return self.clip(key + random.randint(-reach, reach))

    def simpler(self, key: int) -> Iterator[int]:
        return (key - (key >> shift) for shift in range(key.bit_length()))


class Interval:
    """An axis of the reals between two `ends`, which are included. A key is the point itself."""

    size = None

    def __init__(self, low: Real, high: Real) -> None:
        self.ends = low, high
        # The search stays inside, where an end is irrational or was rounded.
        self.low, self.high = _inside(low, 1), _inside(high, -1)
        self.corners = tuple(dict.fromkeys(self.clip(end) for end in self._landmarks()))

    def _landmarks(self) -> Iterator[Any]:
        yield max(self.low, min(self.high, 0) - 10**6) if self.low == -math.inf else self.low
        yield min(self.high, max(self.low, 0) + 10**6) if self.high == math.inf else self.high
        if self.low < 0 < self.high:
            yield 0

    @property
    def far(self) -> tuple[Fraction, ...]:
        """Points that no float can reach, where a logarithm is past 2,000: far out, and near 0."""
        points = (sign * Fraction(10) ** power for power in (1000, -1000) for sign in (1, -1))
        return tuple(x for x in points if self.low < x < self.high)

    def value(self, key: Fraction) -> Fraction:
        return key

    def clip(self, key: Any) -> Fraction:
        """A nearby key, short enough to compute with."""
        if type(key) is not Fraction or max(abs(key.numerator), key.denominator) > _LONGEST_KEY:
            key = Fraction(float(min(max(key, -_LARGEST), _LARGEST)))
        return min(max(key, self.low), self.high)

    def draw(self, random: Random) -> Fraction:
        width, kind = float(self.high - self.low), random.random()
        if kind < 0.1:
            return random.choice(self.corners)
        if kind < 0.6 and width < math.inf:
            return self.clip(self.low + Fraction(width * random.random()))
        origin = random.choice([x for x in (self.low, self.high, 0) if abs(x) < math.inf])
        origin = self.clip(origin)
        digits = random.choice([1, 1, 3, 9, 40])
        step = min(width, 1) * 10 ** random.uniform(-digits, digits)
        step *= random.random() * width / step if step > width else 1
        inward = 1 if origin == self.low else -1 if origin == self.high else random.choice([-1, 1])
        return self.clip(origin + Fraction(inward * step))

    def near(self, key: Fraction, random: Random, scale: float) -> Fraction:
        """A step of about `scale` times the way to an end or to 0, or times the width."""
        lengths = (key - self.low, self.high - key, abs(key), self.high - self.low, 1)
        length = random.choice([float(x) for x in lengths if 0 < x < _LARGEST / 10] or [1])
        return self.clip(key + Fraction(length * scale * random.gauss(0, 1)))

    def simpler(self, key: Fraction) -> Iterator[Fraction]:
        def length(x: Fraction) -> tuple[int, Fraction]:
            return len(show(x)), abs(x)

        if key == 0:
            return iter(())
        # Just past a jump the nearest short number is at the jump, so both ways are tried.
        contexts = (Context(digits, way) for digits in range(1, _DIGITS) for way in _WAYS)
        shorter = (Fraction(x.divide(key.numerator, key.denominator)) for x in contexts)
        points = map(self.clip, (Fraction(0), Fraction(1), *shorter))
        return (x for x in dict.fromkeys(points) if length(x) < length(key))


def _inside(end: Real, inward: int) -> Any:
    if end.is_rational or end.is_infinite:
        return end.value
    edge = end.value.upper() if inward > 0 else end.value.lower()
    return Fraction(math.nextafter(float(edge), inward * math.inf))


Axis = Finite | Interval
_UNIT = Interval(real(0), real(1))


@dataclass(frozen=True)
class Range:
    """`kind` is "number", "vector", "model" or "sequences"; the last has a `longest`.

    `build` makes a value of one number for each axis. Those in each of `simplices` add up to 1.
    A vector of any length has the name of its `length`, and one axis for all its entries.
    """

    kind: str
    axes: tuple[Axis, ...]
    text: str
    build: Callable[[list[Any]], Any] = lambda values: values[0]
    simplices: tuple[range, ...] = ()
    length: str = ""
    longest: int = 0
    entry: Finite | None = None

    def value(self, keys: Sequence[Any]) -> Any:
        values = [axis.value(key) for axis, key in zip(self.axes, keys, strict=True)]
        for simplex in self.simplices:
            total = sum(values[i] for i in simplex)
            for i in simplex:
                values[i] = values[i] / total if total else Fraction(1, len(simplex))
        return self.build([tuple(map(real, x)) if type(x) is tuple else real(x) for x in values])


def sizes_of(ranges: Mapping[str, Any]) -> dict[str, range]:
    """The values of each size that the ranges name."""
    sizes: dict[str, range] = {}

    def note(name: str, values: Any) -> None:
        if not isinstance(values, range):
            values = range(n := validation.whole(values, f"the size {name}"), n + 1)
        if not values or values.step < 0 or values.start < 1:
            raise InputError(f"the size {name} is {values}, not a rising range from 1 or more")
        if sizes.setdefault(name, values) != values:
            raise InputError(f"the size {name} is both {sizes[name]} and {values}: give it once")

    for one in ranges.values():
        for name, values in vars(one).items() if isinstance(one, Models) else ():
            note(name, values)
    lengths = [x.n for x in ranges.values() if isinstance(x, Vector | Simplex) and type(x.n) is str]
    for name in [*sizes, *lengths]:
        note(name, ranges.get(name, sizes.get(name, ANY_SIZE)))
    return sizes


def _vector(name: str, vector: Vector | Simplex, sizes: Mapping[str, int]) -> Range:
    n = sizes.get(vector.n, vector.n) if isinstance(vector.n, str) else vector.n
    length = n if isinstance(n, str) else ""
    count = 1 if length else validation.whole(n, f"the length of {name}", 1, _LONGEST_VECTOR)
    if isinstance(vector, Simplex):
        text = f"{name} a distribution on {n} {'outcome' if n == 1 else 'outcomes'}"
        return Range("vector", (_UNIT,) * count, text, Entries, (range(count),), length)
    axis, text = _interval(name, (vector.low, vector.high))
    return Range("vector", (axis,) * count, f"{name} in {text}^{n}", Entries, (), length)


def _models(name: str, sizes: Mapping[str, int]) -> Range:
    text = f"{name} a model with rewards in [0, 1]"
    if "states" not in sizes:
        return Range("model", (), text)
    states, actions, horizon = sizes["states"], sizes["actions"], sizes["horizon"]
    count = validation.whole(states * actions * states, f"the size of {name}", 1, _LONGEST_VECTOR)

    def build(values: list[Any]) -> Model:
        entries = np.fromiter(values, object)
        entries.flags.writeable = False
        transitions = Array(entries[:count].reshape(states, actions, states), of_floats=True)
        rewards = Array(entries[count:].reshape(states, actions), of_floats=True)
        return Model(transitions, rewards, real(horizon), real(states), real(actions))

    rows = tuple(range(start, start + states) for start in range(0, count, states))
    return Range("model", (_UNIT,) * (count + states * actions), text, build, rows)


def as_range(name: str, values: Any, sizes: Mapping[str, int]) -> Range:
    """Read a `range`, a list, one number, a pair (low, high), or one of the classes above.

    `sizes` has the named sizes that are fixed.
    """
    if isinstance(values, tuple):
        axis, text = _interval(name, values)
        return Range("number", (axis,), f"{name} in {text}")
    if isinstance(values, Vector | Simplex):
        return _vector(name, values, sizes)
    if isinstance(values, Models):
        return _models(name, sizes)
    if isinstance(values, Sequences):
        return _sequences(name, values)
    if not isinstance(values, Iterable) or isinstance(values, str):
        values = [values]
    if not isinstance(values, range):
        values = [_finite(name, value) for value in values]
    if not values:
        raise InputError(f"the range of {name} is empty")
    if isinstance(values, range):
        step = f" in steps of {values.step}" if values.step != 1 else ""
        size = (values[-1] - values[0]) // values.step + 1
        text = f"{name} = {values[0]}..{values[-1]}{step}"
        if size == 1 or values == ANY_SIZE:
            text = f"{name} = {values[0]}" if size == 1 else f"any {name} ≥ 1"
        return Range("number", (Finite(size, values.__getitem__, values),), text)
    listed = show_some(values)
    text = f"{name} = {listed}" if len(values) == 1 else f"{name} in {{{listed}}}"
    return Range("number", (Finite(len(values), values.__getitem__),), text)


def _interval(name: str, ends: tuple[Any, ...]) -> tuple[Interval, str]:
    numbers = [_number(name, end) for end in ends]
    if any(not x.is_infinite and abs(x.approximate()) > _LARGEST for x in numbers):
        raise InputError(f"an end of the range of {name} is beyond {_LARGEST:g}: use math.inf")
    if len(ends) != 2 or not (axis := Interval(*numbers)).low < axis.high:
        raise InputError(
            f"the range of {name} is {ends}: a tuple is an interval (low, high) with "
            "low < high, and single values go in a list"
        )
    low, high = numbers
    opening, closing = "(" if low.is_infinite else "[", ")" if high.is_infinite else "]"
    return axis, f"{opening}{show(low)}, {show(high)}{closing}"


def _number(name: str, value: Any) -> Real:
    if isinstance(value, Real) or (isinstance(value, numbers.Real) and value == value):
        return real(value)
    raise InputError(f"{name} has the value {value!r}, which is not a finite number")


def _finite(name: str, value: Any) -> Real:
    if (number := _number(name, value)).is_infinite:
        raise InputError(
            f"{name} has the value {value!r}, which is not a finite number; an unbounded "
            "interval is a tuple, such as (0, math.inf)"
        )
    return number


def exact_number(name: str, value: Any) -> Fraction:
    """A setting given by the user. A float that `real` finds rounded is the decimal it prints."""
    number = _finite(name, value)
    return number.value if number.is_rational else Fraction(str(number.approximate()))


def show(number: Any) -> str:
    """A number as it was understood: a decimal or a fraction if it is one, and else rounded."""
    number = real(number)
    if number.is_infinite:
        return "∞" if number.value > 0 else "−∞"
    if not number.is_rational:
        return _irrational(number)
    top, bottom = number.value.as_integer_ratio()
    if bottom == 1 and abs(top) < 10**16:
        return str(top)
    decimal = f"{(Decimal(top) / bottom).normalize():.{_DIGITS}g}"
    if Fraction(decimal) == number.value:
        return decimal
    return f"{top}/{bottom}" if abs(top * bottom) < 10**12 else f"{decimal}…"


def _irrational(number: Real) -> str:
    match number.operation, number.arguments:
        case "pi", _:
            return "π"
        case "exp", (x,) if x.is_rational and x.value == 1:
            return "e"
        case "root", (x, 2) if x.is_rational:
            return f"√{x.value}" if x.value.denominator == 1 else f"√({show(x)})"
        case "log", (x,) if x.is_rational:
            return f"log({show(x)})"
        case "rounded", (x,):
            return f"{x:.12g} (to 12 digits)"
    return f"{number.approximate():.12g}…"


def show_some(numbers: Sequence[Any]) -> str:
    if len(numbers) > 6:
        return f"{show_some(numbers[:3])}, …, {show(numbers[-1])}"
    return ", ".join(map(show, numbers))


def _sequences(name: str, sequences: Sequences) -> Range:
    entries, longest = as_range("entries", sequences.values, {}), sequences.longest
    entry = entries.axes[0]
    if entries.kind != "number" or entry.size is None or type(longest) is not int or longest < 1:
        raise InputError(f"Sequences for {name} needs a list or range and a length of 1 or more")
    base = entry.size

    def value(key: int) -> tuple[Any, ...]:
        found, rest = [], key + 1
        while rest:
            rest, digit = divmod(rest - 1, base)
            found.append(entry.value(digit))
        return tuple(reversed(found))

    size = sum(base**length for length in range(1, longest + 1))
    text = f"{name} of length ≤ {longest} with {entries.text}"
    return Range("sequences", (Finite(size, value),), text, longest=longest, entry=entry)
