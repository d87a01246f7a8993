"""The elements of a finite Gymnasium space, numbered from 0."""

import math
import numbers
from typing import Any

import numpy as np

from exact_ucrl.core.errors import InputError


class Numbers:
    """The whole numbers from `start` on: a Discrete space, or a model's states or actions."""

    def __init__(self, size: int, start: int = 0) -> None:
        self.size, self.start = size, start

    def index(self, element: Any, name: str) -> int:
        if type(element) is not int:
            if isinstance(element, np.ndarray | np.bool_) and element.size == 1:
                element = element.item()
            if not (isinstance(element, numbers.Real) and float(element).is_integer()):
                raise InputError(f"{name} is {element!r:.60}, not a whole number")
            element = math.floor(element)
        index = element - self.start
        if not 0 <= index < self.size:
            last = self.start + self.size - 1
            raise InputError(f"{name} is {element}, not a number from {self.start} to {last}")
        return index

    def element(self, index: int) -> Any:
        return index + self.start


class Product:
    """A Tuple, Dict, MultiDiscrete or MultiBinary space. The last part counts fastest."""

    def __init__(
        self, parts: list["Numbering"], keys: list[str] | None = None, like: Any = None
    ) -> None:
        self.parts, self.keys, self.like = parts, keys, like
        self.size: int = math.prod(part.size for part in parts)

    def index(self, element: Any, name: str) -> int:
        try:
            items = [element[key] for key in self.keys] if self.keys else element
            pairs = list(
                zip(self.parts, np.ravel(items) if self.like is not None else items, strict=True)
            )
        except (LookupError, TypeError, ValueError):
            raise InputError(f"{name} is {element!r:.60}, which is not in its space") from None
        index = 0
        for part, item in pairs:
            index = index * part.size + part.index(item, f"a part of {name}")
        return index

    def element(self, index: int) -> Any:
        digits = np.unravel_index(index, [part.size for part in self.parts])
        items = [part.element(int(at)) for part, at in zip(self.parts, digits, strict=True)]
        if self.like is not None:
            return np.array(items, self.like.dtype).reshape(self.like.shape)
        return dict(zip(self.keys, items, strict=True)) if self.keys else tuple(items)


Numbering = Numbers | Product


def numbering(space: Any, name: str) -> Numbering:
    from gymnasium import spaces

    if isinstance(space, spaces.Discrete):
        return Numbers(int(space.n), int(space.start))
    if isinstance(space, spaces.MultiDiscrete):
        sizes, starts = space.nvec.ravel().tolist(), space.start.ravel().tolist()
        return Product(list(map(Numbers, sizes, starts)), like=space)
    if isinstance(space, spaces.MultiBinary):
        return Product([Numbers(2)] * math.prod(space.shape), like=space)
    if isinstance(space, spaces.Tuple):
        return Product([numbering(part, name) for part in space.spaces])
    if isinstance(space, spaces.Dict):
        return Product([numbering(part, name) for part in space.values()], list(space.keys()))
    raise InputError(f"the {name} space has a {type(space).__name__}, which is not discrete")
