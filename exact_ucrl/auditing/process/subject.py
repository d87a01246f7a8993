"""The audited code: a function, its name in a file or a module, or a program."""

import importlib.machinery
import importlib.util
import os
import shlex
import shutil
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from pathlib import Path
from typing import Any

from exact_ucrl.core.errors import InputError

Source = str | Callable[..., Any]


@dataclass(frozen=True)
class Command:
    """A program that answers one line of JSON with one line of JSON."""

    words: Sequence[str]

    def __str__(self) -> str:
        return shlex.join(self.words)


Subject = Source | Command


def read_subject(function: Source | None, command: str | Sequence[str] | None) -> Subject:
    if (function is None) == (command is None):
        raise InputError("give either a function or a command to audit")
    if command is not None:
        words = split_command(command) if isinstance(command, str) else list(map(str, command))
        if not words:
            raise InputError("the command is empty")
        return Command(words)
    if callable(function) or (isinstance(function, str) and all(function.rpartition(":"))):
        return function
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
    if isinstance(subject, str | Command):
        return str(subject)
    return getattr(subject, "__qualname__", type(subject).__name__)


def subject_files(subject: Subject) -> list[str | None]:
    """The files that a subject names, found without running any of them."""
    if isinstance(subject, Command):
        values = [word.partition("=")[2] for word in subject.words]
        return [shutil.which(subject.words[0]), *subject.words, *values]
    if not isinstance(subject, str):
        return [getattr(getattr(subject, "__code__", None), "co_filename", None)]
    place = subject.rpartition(":")[0]
    if place.endswith(".py"):
        return [place]
    files, folders = [], [os.getcwd(), *sys.path]
    for name in place.split("."):
        if spec := importlib.machinery.PathFinder.find_spec(name, folders):
            files.append(spec.origin)
        folders = [os.path.join(folder, name) for folder in folders]
    return files


def load(source: Source) -> Callable[..., Any]:
    """The function named by `module:function` or `path/to/file.py:function`."""
    if not isinstance(source, str):
        return source
    place, _, name = source.rpartition(":")
    sys.path.insert(0, os.getcwd())
    if place.endswith(".py"):
        sys.path.insert(0, str(Path(place).resolve().parent))
        spec = importlib.util.spec_from_file_location(Path(place).stem, place)
        assert spec is not None and spec.loader is not None
        module = importlib.util.module_from_spec(spec)
        # Dataclasses and numba's cache look a module up by name.
        sys.modules.setdefault(spec.name, module)
        spec.loader.exec_module(module)
    else:
        module = importlib.import_module(place)
    function: Any = reduce(getattr, name.split("."), module)
    if not callable(function):
        raise TypeError(f"{name} is not a function")
    return function


def binding(source: Source, variable: str) -> str:
    """Python that makes `variable` the audited function, where it has a name to be found by."""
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
