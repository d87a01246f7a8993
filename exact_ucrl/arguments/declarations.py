"""The indices and quantities that an argument speaks of."""

from __future__ import annotations

import operator
from typing import Any

from exact_ucrl.arguments.terms import (
    Index,
    Indices,
    Symbol,
    Term,
    as_indices,
    as_time,
    names,
    number,
    of_kind,
    whole,
)
from exact_ucrl.core.errors import InputError

_BOUNDS = {"least": operator.ge, "most": operator.le, "above": operator.gt, "below": operator.lt}
_IN_WORDS: dict[Any, str] = {operator.ge: "at least", operator.le: "at most"}
_IN_WORDS |= {operator.gt: "above", operator.lt: "below"}


class Declarations:
    """The names of an argument. What is declared of a quantity is taken on trust."""

    def __init__(self) -> None:
        self._declared: dict[str, Index | Symbol] = {}
        self._words: dict[str, str] = {}

    def index(self, name: str, first: Any, last: Any) -> Index:
        """A whole number that runs from `first` to `last`, which are constants."""
        index = Index(name, *(self._fixed_number(whole(end)) for end in (first, last)))
        self._declare(index, "")
        return index

    def constant(self, name: str, *indices: Index, words: str = "", **values: Any) -> Any:
        """A quantity that is not random: a term, or with indices a function that returns one.

        `whole=True`, `least=`, `most=`, `above=` and `below=` say which values it takes.
        """
        return self._quantity(name, "constant", indices, words, **values)

    def random(
        self, name: str, *indices: Index, known: Any = (), words: str = "", **values: Any
    ) -> Any:
        """A random quantity, declared like a constant.

        `known` is the time from which on it is known, in terms of its indices: a whole number, or
        a tuple of them such as (episode, step). Tuples are ordered as in Python.
        """
        time = known if isinstance(known, tuple) else (known,)
        time = tuple(self._fixed_number(whole(part), indices) for part in time)
        return self._quantity(name, "random", indices, words, time, **values)

    def arbitrary(self, name: str, *indices: Index, whole: bool = False) -> Any:
        """A number or a function for which `Line.at` may put any other."""
        return self._declare(Symbol(name, "arbitrary", as_indices(indices), whole), "")

    def define(self, name: str, indices: Indices, term: Any, words: str = "") -> Any:
        """A name for a term. To use the definition in a line, list the name among its reasons."""
        indices, term = as_indices(indices), self._own(number(term))
        if term.free - set(indices) or of_kind(term, "arbitrary"):
            raise InputError(f"{name} may depend on its own indices only, and on nothing arbitrary")
        return self._declare(
            Symbol(name, "defined", indices, term.is_whole, definition=term), words
        )

    def _own(self, term: Term) -> Term:
        used: list[Index | Symbol] = [*term.free, *term.symbols]
        for one in used:
            if self._declared.get(one.name) is not one:
                raise InputError(f"{one.name} was not declared in this argument")
        return term

    def _fixed_number(self, term: Term, indices: tuple[Index, ...] = ()) -> Term:
        if self._own(term).free - {*indices} or of_kind(term, "random", "arbitrary"):
            allowed = f"constants and {names(indices)}" if indices else "constants"
            raise InputError(f"{term} may depend only on {allowed}")
        return term

    def _quantity(
        self,
        name: str,
        kind: str,
        indices: tuple[Index, ...],
        words: str,
        known: tuple[Term, ...] = (),
        whole: bool = False,
        **limits: Any,
    ) -> Any:
        if unknown := sorted(limits.keys() - _BOUNDS.keys()):
            raise InputError(f"{unknown[0]} is none of whole, {', '.join(_BOUNDS)}")
        bounds = tuple((_BOUNDS[key], self._fixed_number(number(x))) for key, x in limits.items())
        return self._declare(Symbol(name, kind, as_indices(indices), whole, bounds, known), words)

    def _declare(self, one: Index | Symbol, words: str) -> Any:
        if not isinstance(one.name, str) or not one.name or one.name in self._declared:
            raise InputError(f"a quantity or an index needs a name of its own, not {one.name!r}")
        self._declared[one.name], self._words[one.name] = one, words
        return one() if isinstance(one, Symbol) and not one.indices else one

    def _symbols(self, *kinds: str) -> list[Symbol]:
        return [x for x in self._declared.values() if isinstance(x, Symbol) and x.kind in kinds]

    def _ranges(self) -> list[str]:
        indices = (one for one in self._declared.values() if isinstance(one, Index))
        return [f"{index} = {index.first}..{index.last}" for index in indices]

    def _in_words(self, symbol: Symbol) -> str:
        words = self._words[symbol.name]
        subject = f"{symbol}, {words}," if words else str(symbol)
        if symbol.kind == "defined":
            return f"{subject} is {symbol.definition}"
        facts = ["random" if symbol.kind == "random" else "not random"]
        facts += ["whole"] if symbol.whole else []
        facts += [f"{_IN_WORDS[relation]} {side}" for relation, side in symbol.bounds]
        facts += [f"known at the time {as_time(symbol.known)}"] if symbol.known else []
        return f"{subject} is {', '.join(facts)}"
