"""Read what the audited code said."""

import json
import os
import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from exact_ucrl.auditing.process.subject import USE_A_FILE
from exact_ucrl.user_code.sending import NOT_SENT

Parts = dict[str, np.ndarray]


@dataclass(frozen=True)
class Reply:
    """An answer, or the `trouble` (exception, hang, died, shape) that took its place."""

    answer: Any = None
    modified: tuple[str, ...] = ()
    seconds: float = 0.0
    trouble: str | None = None
    detail: str = ""


class Malformed(Exception):
    """The answer is not of a form that the target allows."""


def read_json(line: bytes) -> Any:
    try:
        return json.loads(line)
    except (ValueError, RecursionError):
        text = line[:80].decode(errors="replace").strip()
        raise Malformed(f"the line {text!r} is not JSON") from None


def read_reply(message: object, seconds: float = 0.0) -> Reply:
    if not isinstance(message, dict):
        return Reply(message, seconds=seconds)
    if message.get("error") is not None:
        return Reply(trouble="exception", detail=str(message["error"])[:500])
    modified, measured = message.get("modified") or [], message.get("seconds")
    return Reply(
        message.get("answer", message),
        tuple(map(str, modified if isinstance(modified, list) else [modified])),
        measured if isinstance(measured, float) and measured > 0 else seconds,
    )


def longest_reply(request: dict[str, Any]) -> int:
    """Bytes that no answer to this request needs, in any accepted form."""
    tables = np.size(request.get("rewards", ())) * 3 * (request.get("horizon", 0) + 1)
    return (1 << 17) + 128 * (sum(map(np.size, request.values())) + tables)


def depth(part: object) -> int:
    """The number of axes of nested lists."""
    axes = 0
    while isinstance(part, list) and part:
        axes, part = axes + 1, part[0]
    return axes


def numbers(name: str, part: object) -> np.ndarray:
    try:
        array = np.array(part)
    except ValueError:
        raise Malformed(f"the rows of the {name} differ in length") from None
    if array.dtype.kind not in "iuf":
        raise Malformed(f"expected numbers, received {repr(part)[:80]}")
    return array.astype(float)


def is_mismatch(description: str) -> bool:
    """Was this error raised by the call itself, before any line of the audited code ran?"""
    return description.startswith(("TypeError", "AttributeError")) and ", line " not in description


def is_missing_code(description: str) -> bool:
    """Is this the error of a module that is not there? That says nothing of the code that asked."""
    return description.startswith(("ImportError", "ModuleNotFoundError")) or NOT_SENT in description


def describe(error: BaseException) -> str:
    """An exception of the audited code, with the line of that code that raised it."""
    message = f"{type(error).__name__}: {error}"
    if NOT_SENT in message:
        return f"{str(error)[-400:]}; {USE_A_FILE}"
    ours = (str(Path(__file__).parents[2]) + os.sep, "<frozen")
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not frame.filename.startswith(ours)]
    if not theirs or "importlib" in Path(theirs[-1].filename).parts:
        return message
    last = theirs[-1]
    place = last.name if last.filename.startswith("<") else Path(last.filename).name
    return f"{message} ({place}, line {last.lineno})"
