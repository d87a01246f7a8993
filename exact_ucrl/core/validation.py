"""Validation at the boundary. Each function returns its argument in the form the inside trusts."""

import math
import numbers
import os
from collections.abc import Collection, Iterable
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from exact_ucrl.compiled.arrays import BoolArray, FloatArray
from exact_ucrl.core.errors import InputError

FLOAT = np.dtype(np.float64)
MAX_MAGNITUDE = 1e280  # of a value; it leaves room for sums over the states
MAX_REWARD = 1e250  # H² times this, as in UCBVI's plan, is still a value
MAX_COUNT = 2**53  # every count up to here is exact as a float
MEMORY_VARIABLE = "EXACT_UCRL_MEMORY_GIB"


def require_memory(size: float, what: str) -> None:
    """Refuse a job of `size` bytes before it starts, if that is past the limit."""
    if size < 2**20:  # so small a job takes less time than reading the setting
        return
    setting = os.environ.get(MEMORY_VARIABLE, "8")
    try:
        limit = float(setting)
    except ValueError:
        raise InputError(f"{MEMORY_VARIABLE} is {setting!r}, not a number") from None
    if size > limit * 2**30:
        raise InputError(
            f"{what} would need {min(size, 1e300) / 2**30:,.3g} GiB; "
            f"the limit is {limit:g} GiB ({MEMORY_VARIABLE} sets it)"
        )


def entry(name: str, index: Any) -> str:
    """`name[3, 1]`, or the bare name of a scalar."""
    return f"{name}[{', '.join(str(int(i)) for i in index)}]" if len(index) else name


def row_entry(name: str, shape: tuple[int, ...], row: Any, *state: Any) -> str:
    """`entry` for a flat row among rows of this shape, or for one state of that row."""
    return entry(name, (*(np.unravel_index(row, shape) if shape else ()), *state))


def refuse(wrong: Any, array: NDArray[Any], name: str, expected: str) -> None:
    """Raise for the first entry of `array` at which `wrong` is true."""
    if np.count_nonzero(wrong):
        index = np.unravel_index(np.argmax(wrong), np.shape(wrong))
        raise InputError(f"{entry(name, index)} is {array[index]}, not {expected}")


def _is_plain(array: NDArray[np.object_]) -> bool:
    """A quick way to see that no object of an array needs a closer look."""
    items = array.ravel().tolist()
    if not set(map(type, items)) <= {int, Fraction}:
        return False
    return max((abs(item.numerator) for item in items if item), default=0) <= MAX_MAGNITUDE


def numeric(data: Any, name: str) -> NDArray[Any]:
    """An array of real numbers in the dtype given; Fractions stay Fractions. It may be `data`."""
    try:
        array = np.asarray(data)
    except ValueError:
        raise InputError(f"{name} has rows of different lengths") from None
    if array.dtype.kind == "O":
        for index, item in () if _is_plain(array) else np.ndenumerate(array):
            if not isinstance(item, numbers.Real):
                raise InputError(f"{entry(name, index)} is {item!r:.60}, not a number")
            if abs(item) > MAX_MAGNITUDE and not isinstance(item, float):  # type: ignore[operator]
                raise InputError(f"{entry(name, index)} is beyond ±{MAX_MAGNITUDE:g}")
    elif array.dtype.kind not in "fiub":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}")
    elif type(data) is np.ma.MaskedArray:
        refuse(np.ma.getmaskarray(data), data, name, "a number")
    return array


def finite(data: Any, name: str, limit: float = MAX_MAGNITUDE) -> FloatArray:
    """A fresh C-ordered array of finite floats."""
    array = np.array(numeric(data, name), dtype=np.float64, order="C")
    within = np.abs(array) <= limit
    if np.count_nonzero(within) < array.size:
        refuse(~within, array, name, f"a finite number within ±{limit:g}")
    return array


def rational(number: Any) -> Fraction:
    """The rational that a number stores. Python's own integers are used, which cannot overflow."""
    if type(number) is Fraction and type(number.numerator) is type(number.denominator) is int:
        return number
    if isinstance(number, numbers.Rational):
        return Fraction(int(number.numerator), int(number.denominator))
    return Fraction(*number.as_integer_ratio())


def rationals(array: NDArray[Any]) -> NDArray[np.object_]:
    exact = [rational(number) for number in array.ravel().tolist()]
    return np.array(exact, dtype=object).reshape(array.shape)


def over_one_denominator(numbers: Iterable[Fraction | float]) -> tuple[list[int], int]:
    """Whole numerators, and the denominator that they share."""
    ratios = [number.as_integer_ratio() for number in numbers]
    common = math.lcm(*(below for _, below in ratios))
    return [above * (common // below) for above, below in ratios], common


def shaped(array: NDArray[Any], shape: tuple[int, ...], name: str) -> NDArray[Any]:
    if array.shape != shape:
        raise InputError(f"{name} has shape {array.shape}, not {shape}")
    return array


def mask(data: Any, shape: tuple[int, ...], name: str) -> BoolArray:
    array = numeric(data, name)
    if array.dtype.kind != "b":
        refuse((array != 0) & (array != 1), array, name, "true or false")
    if array.shape == (math.prod(shape),):
        array = array.reshape(shape)
    return frozen(shaped(array, shape, name).astype(bool, order="C"))


def frozen(array: NDArray[Any]) -> NDArray[Any]:
    array.setflags(write=False)
    return array


def whole(number: Any, name: str, least: int = 1, most: int | None = None) -> int:
    """An integer in a range. A float such as 1e6 counts if it is whole."""
    if type(number) is int and least <= number and (most is None or number <= most):
        return number
    if isinstance(number, np.ndarray) and number.ndim == 0:
        number = number.item()
    real = isinstance(number, numbers.Real) and not isinstance(number, bool)
    if not (real and least <= number < math.inf and number == int(number)):
        shown = number if real else repr(number)
        raise InputError(f"{name} is {shown}, not a whole number of at least {least}")
    if most is not None and number > most:
        raise InputError(f"{name} is {number}; the most allowed is {most}")
    return int(number)


def failure_probability(delta: object) -> float:
    if not (isinstance(delta, numbers.Real) and 0 < float(delta) < 1):
        raise InputError(f"delta is {delta}, not a number strictly between 0 and 1")
    return float(delta)


def radius_scale(scale: float) -> float:
    if not shaped(finite(scale, "scale"), (), "scale") >= 0:
        raise InputError(f"scale is {scale}, not a number of at least 0")
    return float(scale)


def time_limit(seconds: float | None, may_be_zero: bool = False) -> float:
    """A limit in seconds. None is no limit, and gives infinity."""
    if seconds is None:
        return math.inf
    is_number = isinstance(seconds, float | numbers.Real)
    if is_number and (float(seconds) > 0 or (may_be_zero and seconds == 0)):
        return float(seconds)
    expected = "number of seconds of at least 0" if may_be_zero else "positive number of seconds"
    raise InputError(f"time_limit is {seconds!r}, not a {expected} or None")


def gap(width: object) -> float:
    if not (isinstance(width, float | numbers.Real) and 0 < float(width) < math.inf):
        raise InputError(f"gap is {width!r}, not a finite number above 0")
    return float(width)


def effort(seconds: float) -> float:
    if not shaped(numeric(seconds, "effort"), (), "effort") >= 0:
        raise InputError(f"effort is {seconds}, not a number of at least 0")
    return float(seconds)


def choice(value: object, allowed: Collection[str], name: str) -> str:
    if not isinstance(value, str) or value not in allowed:
        raise InputError(f"{name} is {value!r}, not one of {', '.join(allowed)}")
    return value


def sum_tolerance(dtype: np.dtype[Any], states: int) -> float:
    """How far the sum of a row of this dtype can be from 1 through rounding alone."""
    tolerance = 1e-12 + states * 2.3e-16
    if dtype.kind == "f" and dtype.itemsize < 8:
        tolerance += float(np.finfo(dtype).eps) * (4 + 2 * math.sqrt(states))
    return tolerance


def start_distribution(start: ArrayLike, states: int, name: str = "start") -> FloatArray:
    """A state, or a distribution over states, as a distribution."""
    given = numeric(start, name)
    if given.ndim == 0:
        weights = np.zeros(states)
        weights[whole(start, name, 0, states - 1)] = 1
        return weights
    weights = finite(shaped(given, (states,), name), name)
    refuse(weights < 0, weights, name, "a probability")
    if abs(weights.sum() - 1) > sum_tolerance(given.dtype, states):
        raise InputError(f"{name} sums to {weights.sum():.15g}, not 1")
    return weights / weights.sum()


def terminal_values(values: ArrayLike | None, states: int) -> FloatArray:
    """The worth of each state at step H, read-only. By default it is 0."""
    if values is None:
        return frozen(np.zeros(states))
    array = finite(values, "terminal_values", MAX_REWARD)
    return frozen(shaped(array, (states,), "terminal_values"))


def marks(
    pairs: tuple[int, int], available: ArrayLike | None, known: ArrayLike | None
) -> tuple[BoolArray, BoolArray]:
    """available[s, a] and known[s, a]. By default every action exists, and no row is known."""
    available = mask(np.ones(pairs, bool) if available is None else available, pairs, "available")
    if not available.any(axis=1).all():
        raise InputError(f"available[{np.argmin(available.any(axis=1))}] allows no action")
    return available, mask(np.zeros(pairs, bool) if known is None else known, pairs, "known")


def range_of_rewards(rewards: NDArray[Any], given: ArrayLike | None = None) -> tuple[Any, Any]:
    """The interval that the lecture's formulas map onto [0, 1]. By default it contains [0, 1]."""
    if given is None:
        return min(0.0, rewards.min()), max(1.0, rewards.max())
    low, high = shaped(finite(given, "reward_range", MAX_REWARD), (2,), "reward_range").tolist()
    if not low < high:
        raise InputError(f"reward_range is ({low}, {high}); its first end must be the lower")
    if rewards.min() < low or rewards.max() > high:
        raise InputError(
            f"the rewards run from {rewards.min()} to {rewards.max()}, "
            f"outside reward_range ({low}, {high})"
        )
    return low, high
