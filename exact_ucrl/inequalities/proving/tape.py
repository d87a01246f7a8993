"""Formulas as one list of operations, in which equal parts are stored once."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping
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
        self.reals: list[Real] = []  # a formula for each node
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
                self.reals.append(last)
            self._seen[id(last)] = waiting.pop(), self._places[node]
        return self._seen[id(formula)][1]

    def needed(self, outputs: Iterable[int], done: Container[int] = ()) -> list[int]:
        """The nodes that `outputs` are computed from, inputs first, but for those `done`."""
        found, waiting = set(), list(outputs)
        while waiting:
            if (place := waiting.pop()) not in found and place not in done:
                found.add(place)
                waiting += self.nodes[place].inputs
        return sorted(found)

    def variables(self, outputs: Iterable[int]) -> set[int]:
        nodes = (self.nodes[place] for place in self.needed(outputs))
        return {node.parameter for node in nodes if node.operation == "variable"}

    def substituted(self, output: int, values: Mapping[int, Real]) -> int:
        """A node with these values in the place of some unknowns."""
        new: dict[int, Real] = {}
        for place in self.needed([output]):
            operation, inputs, parameter = self.nodes[place]
            if operation == "variable" and parameter in values:
                new[place] = values[parameter]
            elif any(i in new for i in inputs):
                arguments = [new.get(i, self.reals[i]) for i in inputs]
                new[place] = Real(None, operation, (*arguments, parameter))
        return self.add(new[output]) if output in new else output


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
