"""What a model's name means: its kind, the options after its colon, and the files it reads."""

import importlib.util
import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from exact_ucrl.core.errors import InputError
from exact_ucrl.formats.tables.text import unpacked_name
from exact_ucrl.models import environments

# An option's value may hold commas and colons, as in `axes=s,n,a` or `rewards=C:\r.csv`.
_FIRST_OPTION = re.compile(r":(?=\s*[A-Za-z][\w-]*\s*=)")
_NEXT_OPTION = re.compile(r"[,:](?=\s*[A-Za-z][\w-]*\s*=)")
_KINDS = {".npz": "arrays", ".tra": "prism", ".pexp": "prism", ".drn": "drn"}
_COMPANION = r"(?P<number>[0-9]*)\.(?P<ending>(?i:lab|sta|[st]rew|rew[st]|(state|trans)\.rew))"


@dataclass(frozen=True)
class Source:
    """`kind` is built-in, gym, list, arrays, prism or drn. `name` is without the options."""

    kind: str
    name: str
    options: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Companion:
    """A file beside NAME.tra that is called NAME, then `number` if any, a dot and `ending`."""

    path: Path
    number: str
    ending: str


def _split(text: str) -> tuple[str, dict[str, str]]:
    name, *rest = _FIRST_OPTION.split(text, maxsplit=1)
    options: dict[str, str] = {}
    for option in _NEXT_OPTION.split(rest[0]) if rest else ():
        key, _, value = option.partition("=")
        if (key := key.strip().replace("-", "_")) in options:
            raise InputError(f"{text}: the option {key} is given twice")
        options[key] = value.strip()
    return name, options


def parse_source(source: str | os.PathLike[str]) -> Source:
    """Only text can name a built-in model or have options, and a file that exists has none."""
    name = os.fspath(source)
    options: dict[str, str] = {}
    if isinstance(source, str):
        if name.startswith("gym:"):
            return Source("gym", *_split(name.removeprefix("gym:")))
        if environments.is_built_in(name):
            return Source("built-in", name)
        if not os.path.exists(name):
            name, options = _split(name)
        if not (Path(name).suffix or len(Path(name).parts) > 1 or os.path.exists(name)):
            return Source("built-in", source)
    suffix = unpacked_name(Path(name)).suffix.lower()
    return Source(_KINDS.get(suffix, "list"), name, options)


def companions(path: Path) -> list[Companion]:
    """The files of labels, states and rewards that may belong to a `.tra` file."""
    if unpacked_name(path).suffix.lower() != ".tra" or not path.is_file():
        return []
    pattern = re.compile(re.escape(unpacked_name(path).stem) + _COMPANION)
    return [
        Companion(file, found["number"], found["ending"].lower())
        for file in sorted(path.parent.iterdir())
        if (found := pattern.fullmatch(unpacked_name(file).name))
    ]


def model_files(source: object) -> list[Path]:
    """Every file that `load_mdp(source)` may read, so that no output takes the place of one."""
    if not isinstance(source, str | os.PathLike):
        return []
    named = parse_source(source)
    if named.kind == "built-in":
        return []
    if named.kind == "gym":
        module, colon, _ = named.name.partition(":")
        return _module_file(module) if colon else []
    files = [Path(named.name), *(file.path for file in companions(Path(named.name)))]
    if named.kind == "list" and "rewards" in named.options:
        files.append(Path(named.options["rewards"]))
    return files


def _module_file(name: str) -> list[Path]:
    """The file that Gymnasium imports for MODULE:NAME."""
    try:
        spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return []
    return [Path(spec.origin)] if spec and spec.origin else []
