"""The audited code: a function, its name in a file or a module, or a program."""

import contextlib
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from exact_ucrl.core.errors import InputError
from exact_ucrl.user_code import loading
from exact_ucrl.user_code.sending import Parcel

USE_A_FILE = "audit 'FILE.py:FUNCTION', which runs the file in the other process"

Source = str | Callable[..., Any]


@dataclass(frozen=True)
class Command:
    """A program that answers one line of JSON with one line of JSON."""

    words: Sequence[str]

    def __str__(self) -> str:
        return shlex.join(self.words)


@dataclass(frozen=True)
class NamedLoop:
    """The arguments of `agents.from_loop`, where `train` may be a name for the child to load."""

    train: Source
    q: str | None
    values: str | None


Subject = Source | NamedLoop | Command


def read_subject(function: Any, command: str | Sequence[str] | None) -> Subject:
    if (function is None) == (command is None):
        raise InputError("give either a function or a command to audit")
    if command is not None:
        words = split_command(command) if isinstance(command, str) else list(map(str, command))
        if not words:
            raise InputError("the command is empty")
        return Command(words)
    if isinstance(function, NamedLoop) or type(function).__module__ == "exact_ucrl.agents.loop":
        return NamedLoop(_source(function.train), function.q, function.values)
    return _source(function)


def _source(function: Any) -> Source:
    if callable(function) or (isinstance(function, str) and all(function.rpartition(":"))):
        return function  # type: ignore[no-any-return]
    raise InputError(f"{function!r} is not a function, MODULE:FUNCTION or FILE.py:FUNCTION")


def split_command(text: str) -> list[str]:
    """The words of a command. On Windows a backslash is part of a path, and escapes nothing."""
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if sys.platform == "win32":
        lexer.escape, lexer.quotes = "", '"'
    try:
        return list(lexer)
    except ValueError as error:
        raise InputError(f"cannot read the command {text!r}: {error}") from error


def subject_name(subject: Subject) -> str:
    if isinstance(subject, NamedLoop):
        return subject_name(subject.train)
    if isinstance(subject, str | Command):
        return str(subject)
    return getattr(subject, "__qualname__", type(subject).__name__)


def command_files(command: str) -> list[str | None]:
    """The files that a command may name: its program, its words, and the values of its options."""
    words = split_command(command)
    return [*map(shutil.which, words[:1]), *words, *(word.partition("=")[2] for word in words)]


def packed(source: Source | NamedLoop) -> Parcel:
    """The code for the child. Only a file, or a module not yet imported, is read from disk."""
    place = _place(source)
    if place in sys.modules:
        if isinstance(source, NamedLoop):
            source = replace(source, train=loading.load(str(source.train)))
        else:
            source = loading.load(str(source))
    is_unread = place and place not in sys.modules and not place.endswith(".py")
    try:
        return Parcel(source, imports=[place] if is_unread else [])
    except InputError as error:
        raise InputError(f"{error}; {USE_A_FILE}") from error


def scope_of(source: Source | NamedLoop) -> contextlib.AbstractContextManager[None]:
    """A file sees none of the caller's modules: it imports its own."""
    return loading.Scope() if _place(source).endswith(".py") else contextlib.nullcontext()


def _place(source: Source | NamedLoop) -> str:
    """The file or the module, if the code is given by name."""
    function = source.train if isinstance(source, NamedLoop) else source
    return function.rpartition(":")[0] if isinstance(function, str) else ""


def load(source: Source | NamedLoop) -> Callable[..., Any]:
    if isinstance(source, NamedLoop):
        from exact_ucrl.agents.loop import from_loop

        return from_loop(load(source.train), source.q, values=source.values)
    function = loading.load(source) if isinstance(source, str) else source
    if not callable(function):
        raise InputError(f"it is {function!r:.40}, not a function")
    return function


def binding(source: Source | NamedLoop, variable: str) -> str:
    """Python that makes `variable` the audited function, where it has a name to be found by."""
    if isinstance(source, NamedLoop):
        made = f"eu.agents.from_loop(train, q={source.q!r}, values={source.values!r})"
        return f"import exact_ucrl as eu\n{binding(source.train, 'train')}\n{variable} = {made}"
    if isinstance(source, str):
        place, _, name = source.rpartition(":")
    else:
        place = getattr(source, "__module__", "__main__")
        name = getattr(source, "__qualname__", "")
        if place in (None, "__main__") or not name.isidentifier():
            return f"# {variable} is the audited function"
    first, dot, rest = name.partition(".")
    if place.endswith(".py"):
        path = f"import runpy, sys\nsys.path.insert(0, {os.path.dirname(place) or '.'!r})"
        return f"{path}\n{variable} = runpy.run_path({place!r})[{first!r}]{dot}{rest}"
    return f"from {place} import {first}\n{variable} = {name}"
