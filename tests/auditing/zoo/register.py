"""The list of implementations, each with what the audit should say of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import exact_ucrl as eu


@dataclass(frozen=True)
class Animal:
    """`check` is the check that must fail (None if none may), `diagnosis` words to be said.

    `family` is one that catches a subtle fault, so that a quick test need not run the others.
    """

    function: Callable[..., Any]
    options: dict[str, Any]
    verdict: str
    right: bool
    check: str | None
    diagnosis: str | None
    family: str | None

    @property
    def name(self) -> str:
        return self.function.__name__

    def audit(self, **options: Any) -> Any:
        return eu.audit(self.function, **self.options | options)


ZOO: list[Animal] = []


def _register(*facts: Any, **options: Any) -> Any:
    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        ZOO.append(Animal(function, options, *facts))
        return function

    return register


def wrong(
    check: str = "value",
    diagnosis: str | None = None,
    family: str | None = None,
    verdict: str = "invalid",
    **options: Any,
) -> Any:
    """Code with a mistake. One that does optimism no harm has the verdict "valid"."""
    return _register(verdict, False, check, diagnosis, family, **options)


def right(verdict: str = "equal", **options: Any) -> Any:
    return _register(verdict, True, None, None, None, **options)
