"""Options that several commands share."""

import inspect
from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from typing import Annotated, Any

import typer

Horizon = Annotated[
    int | None, typer.Option("--horizon", help="Steps in an episode. [default: the model's, or 20]")
]
Delta = Annotated[float, typer.Option("--delta", help="Failure probability of the confidence set.")]
Seed = Annotated[int, typer.Option("--seed", help="Seed of all random draws.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
Outcome = Annotated[
    int | None, typer.Option("--outcome", help="The model to read, from a file that holds several.")
]


def option_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Let a command take a dataclass as one parameter, whose fields are each an option.

    Commands that share many options then declare them once. A group may hold other groups.
    """

    def flat(owner: Callable[..., Any]) -> Iterator[inspect.Parameter]:
        for parameter in inspect.signature(owner).parameters.values():
            if is_dataclass(parameter.annotation):
                yield from flat(parameter.annotation)  # type: ignore[arg-type]
            else:
                yield parameter.replace(kind=parameter.KEYWORD_ONLY)

    def call(owner: Callable[..., Any], options: dict[str, Any]) -> Any:
        arguments = {}
        for name, parameter in inspect.signature(owner).parameters.items():
            is_group = is_dataclass(parameter.annotation)
            arguments[name] = call(parameter.annotation, options) if is_group else options[name]
        return owner(**arguments)

    def with_options(**options: Any) -> None:
        call(command, options)

    parameters = list(flat(command))
    with_options.__doc__ = command.__doc__
    with_options.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_options.__annotations__ = {one.name: one.annotation for one in parameters}
    return with_options
