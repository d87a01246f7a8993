"""The child process: answer JSON lines with a Python function, as any audited program does."""

import contextlib
import faulthandler
import json
import os
import pickle
import sys
import time
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from exact_ucrl.auditing.process.answers import describe, longest_reply
from exact_ucrl.auditing.process.subject import load, scope_of
from exact_ucrl.core.errors import InputError

FIELDS = ("distribution", "value", "values", "q", "policy", "gain", "radius")


class FunctionServer:
    """Answers a request with one call of the function, and a list of requests with a list."""

    def __init__(self, function: Callable[..., Any], still_working: Callable[[], None]) -> None:
        self._function = function
        self._still_working = still_working
        self._buffers: dict[tuple[str, tuple[int, ...]], np.ndarray] = {}

    def answer(self, line: bytes) -> str:
        request = json.loads(line)
        if isinstance(request, list):
            return f"[{','.join(self._call(one, 200) for one in request)}]"
        return self._call(request, longest_reply(request))

    def _call(self, request: dict[str, Any], longest: int) -> str:
        self._still_working()
        arrays = {name: np.array(x) for name, x in request.items() if isinstance(x, list)}
        arguments = dict(request)
        for name, array in arrays.items():
            # Agents update their arrays in place, which defeats a cache keyed on identity.
            buffer = self._buffers.get((name, array.shape))
            if buffer is None or buffer.shape != array.shape or not buffer.flags.writeable:
                buffer = self._buffers[name, array.shape] = np.empty_like(array)
            buffer[...] = array
            arguments[name] = buffer
        try:
            started = time.perf_counter()
            answer = self._function(*arguments.values())
            seconds = time.perf_counter() - started
        except BaseException as error:
            return json.dumps({"error": describe(error)[:500]})
        modified = [name for name in arrays if not np.array_equal(arrays[name], arguments[name])]
        try:
            text = _encoded(_named(answer, request), longest // 2)
        except _TooLarge as error:
            text = json.dumps(str(error))
        except Exception:
            text = json.dumps(f"a {type(answer).__name__}")
        return f'{{"answer": {text}, "modified": {json.dumps(modified)}, "seconds": {seconds!r}}}'


class _TooLarge(Exception):
    pass


def _named(answer: Any, request: dict[str, Any]) -> Any:
    """A result object as a mapping of the fields that the judge knows."""
    if isinstance(answer, dict):
        return {name: answer[name] for name in FIELDS if name in answer}
    if _is_q(answer, request):
        return {"q": answer}
    if _is_policy(answer, request):
        return {"policy": answer}
    if hasattr(answer, "__array__"):
        return answer
    return {name: getattr(answer, name) for name in FIELDS if hasattr(answer, name)} or answer


def _is_q(answer: Any, request: dict[str, Any]) -> bool:
    """In JSON, a table Q of two steps or two states would look like a pair (values, policy)."""
    table = _planners_table(answer, request)
    if table is None or np.asarray(answer[-1]).dtype.kind != "f":
        return False
    return table.shape["horizon" in request :] == np.shape(request["rewards"])


def _is_policy(answer: object, request: dict[str, Any]) -> bool:
    """Integers, each an action, in a policy's shape. JSON would not tell them from values."""
    table = _planners_table(answer, request)
    if table is None or table.dtype.kind not in "iu":
        return False
    states, actions = np.shape(request["rewards"])
    shape = (request["horizon"], states) if "horizon" in request else (states,)
    return table.shape == shape and table.min() >= 0 and table.max() < actions


def _planners_table(answer: object, request: dict[str, Any]) -> np.ndarray | None:
    if "rewards" not in request or not (isinstance(answer, list) or hasattr(answer, "__array__")):
        return None
    try:
        table = np.asarray(answer)
    except ValueError:
        return None
    return table if table.ndim and table.size else None


def _encoded(answer: object, longest: int) -> str:
    def number(thing: Any) -> Any:
        if not hasattr(thing, "__array__"):
            return float(thing)
        array = np.asarray(thing)
        if array.size > longest // 4:
            raise _TooLarge(f"an array of shape {array.shape}")
        return (array.astype(float) if array.dtype.kind == "f" else array).tolist()

    sized = isinstance(answer, list | tuple) and len(answer) > longest // 4
    if sized or len(text := json.dumps(answer, default=number)) > longest:
        raise _TooLarge(f"a far too large {type(answer).__name__}")
    return text


def main(beat: float) -> None:
    """Greet, say whether the code loads, then answer each request. Standard error is the log."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    faulthandler.enable()
    # A caller's "warnings are errors" must not change the verdict.
    warnings.simplefilter("ignore")
    last = time.monotonic()

    def send(line: str) -> None:
        nonlocal last
        replies.write(line.encode() + b"\n")
        replies.flush()
        last = time.monotonic()

    def still_working() -> None:
        """An empty line, so that many quick calls are not taken for one that hangs."""
        if time.monotonic() - last > beat:
            send("")

    server_class, parcel = pickle.load(requests)
    send("{}")
    with contextlib.ExitStack() as stack:
        try:
            source = stack.enter_context(parcel.opened())
            stack.enter_context(scope_of(source))
            server = server_class(load(source), still_working)
        except BaseException as error:
            cause = error.__cause__ if isinstance(error, InputError) else error
            send(json.dumps({"error": (describe(cause) if cause else str(error))[:500]}))
            return
        send("{}")
        for line in requests:
            last = time.monotonic()
            send(server.answer(line))


if __name__ == "__main__":
    main(float(sys.argv[1]))
