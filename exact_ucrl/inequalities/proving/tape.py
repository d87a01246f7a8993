"""Formulas as one list of operations, in which equal parts are stored once."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from exact_ucrl.inequalities.real import Real, Signs


class Node(NamedTuple):
    """`inputs` are earlier nodes. `parameter` is a number's value, or an index or a degree."""

    operation: str
    inputs: tuple[int, ...] = ()
    parameter: Any = None


class Tape:
    def __init__(self) -> None:
        self.nodes: list[Node] = []
        self._places: dict[Node, int] = {}
        self._seen: dict[int, tuple[Real, int]] = {}  # holds the Real, so that its id stays its own

    def add(self, formula: Real) -> int:
        waiting = [formula]
        while waiting:
            last = waiting[-1]
            parts = [x for x in last.arguments if type(x) is Real]
            if new := [x for x in parts if id(x) not in self._seen]:
                waiting += new
                continue
            parameter = next((x for x in last.arguments if type(x) is not Real), None)
            node = Node(last.operation, tuple(self._seen[id(x)][1] for x in parts), parameter)
            if not last.operation:
                node = Node("number", (), last.value)
            if node not in self._places:
                self._places[node] = len(self.nodes)
                self.nodes.append(node)
            self._seen[id(last)] = waiting.pop(), self._places[node]
        return self._seen[id(formula)][1]

    def needed(self, outputs: Iterable[int]) -> list[int]:
        """The nodes that `outputs` are computed from, inputs first."""
        found, waiting = set(), list(outputs)
        while waiting:
            if (place := waiting.pop()) not in found:
                found.add(place)
                waiting += self.nodes[place].inputs
        return sorted(found)


Condition = tuple[int, Signs]
"""A node, and the signs that its value may have."""


@dataclass(frozen=True)
class Goal:
    """Wherever all `premises` hold, so does `conclusion`. Without one: they never all hold."""

    premises: tuple[Condition, ...]
    conclusion: Condition | None = None

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return (*self.premises, self.conclusion) if self.conclusion else self.premises
