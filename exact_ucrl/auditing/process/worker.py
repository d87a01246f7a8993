"""Run the audited code in another process, so that its hang or death is only an answer."""

import contextlib
import json
import math
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from numbers import Real
from typing import IO, Any, Self

from exact_ucrl.auditing.common import Call, as_json
from exact_ucrl.auditing.process.answers import (
    Malformed,
    Reply,
    longest_reply,
    read_json,
    read_reply,
)
from exact_ucrl.auditing.process.serve import FunctionServer
from exact_ucrl.auditing.process.subject import Command, Subject, packed, subject_name
from exact_ucrl.core.errors import InputError

LONGEST_TIMEOUT = 86_400
# Loading, and a process's first call, may import and compile: they get this many timeouts.
START_UP = 3
INTERPRETER_SECONDS = 60
# Its input closes when the audit ends, even by SIGKILL. It then ends the audited code.
_GUARD = "import os, sys; sys.stdin.read(); getattr(os, 'killpg', os.kill)(int(sys.argv[1]), 9)"


class OutOfTime(Exception):
    """The whole audit has reached its time limit."""


class Pipe:
    """Lines to and from a process. `heard` is when it last gave a sign of life."""

    def __init__(self, requests: IO[bytes], replies: IO[bytes], beats: bool) -> None:
        self._requests, self._replies, self._beats = requests, replies, beats
        self.heard = time.monotonic()

    def write(self, data: bytes) -> None:
        with contextlib.suppress(OSError):
            self._requests.write(data)
            self._requests.flush()

    def read(self, longest: int) -> Any:
        """The next message. Raises EOFError if the process has ended."""
        while True:
            line = self._replies.readline(longest)
            self.heard = time.monotonic()
            if not line:
                raise EOFError
            if len(line) == longest:
                raise OverflowError(f"the answer is far too large: over {longest:,} bytes")
            if line != b"\n" or not self._beats:
                return read_json(line)

    def close(self) -> None:
        for stream in (self._requests, self._replies):
            with contextlib.suppress(OSError):
                stream.close()


class Worker:
    """The audited code, started on demand and again after it hangs or dies.

    A Python function is always served by a new interpreter, through an instance of `server`.
    `timeout` is the seconds for one call. After `time_limit` seconds, every call raises OutOfTime.
    """

    def __init__(
        self,
        subject: Subject,
        timeout: float,
        server: type = FunctionServer,
        time_limit: float | None = None,
    ) -> None:
        if not (isinstance(timeout, int | float | Real) and 0 < float(timeout) <= LONGEST_TIMEOUT):
            raise InputError(f"timeout is {timeout}, not in (0, {LONGEST_TIMEOUT}] seconds")
        self.deadline = math.inf if time_limit is None else time.monotonic() + time_limit
        self.subject = subject
        self.timeout = float(timeout)
        self.history: list[Call] = []
        self.restarts = 0  # forced by the code: by a hang, a death or an endless line
        self._server = server
        self._parcel = None if isinstance(subject, Command) else packed(subject)
        self._start_up = (START_UP - 1) * self.timeout
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def ask(self, call: Call, timeout: float | None = None) -> Reply:
        request = json.dumps(as_json(call)).encode() + b"\n"

        def exchange(pipe: Pipe) -> Reply:
            self.history.append(call)
            started = time.perf_counter()
            pipe.write(request)
            return read_reply(pipe.read(longest_reply(call)), time.perf_counter() - started)

        return self.converse(exchange, timeout)

    def ask_each(self, calls: Sequence[Call]) -> Reply:
        """Many calls that each give one number. The answer is the list of their replies."""

        def exchange(pipe: Pipe) -> Reply:
            if not isinstance(self.subject, Command):
                pipe.write(json.dumps(calls).encode() + b"\n")
                return Reply([read_reply(one) for one in pipe.read(4096 * len(calls))])
            replies = []
            for call in calls:
                pipe.write(json.dumps(call).encode() + b"\n")
                replies.append(read_reply(pipe.read(4096)))
            return Reply(replies)

        return self.converse(exchange)

    def converse(self, exchange: Callable[[Pipe], Reply], timeout: float | None = None) -> Reply:
        """What `exchange` returns, or what happened in its place."""
        if time.monotonic() >= self.deadline:
            raise OutOfTime
        first = self._process is None
        if first:
            self._start()
        started = time.monotonic()
        reply = self._wait(exchange, (timeout or self.timeout) + (self._start_up if first else 0))
        if first:
            # A restart is allowed what the last start took, so that a real hang is soon confirmed.
            self._start_up = 0 if reply.trouble == "hang" else 3 * (time.monotonic() - started)
        return reply

    def stop(self) -> str:
        """End the process and its children, and say how it ended. The next call starts afresh."""
        process, self._process, self.history = self._process, None, []
        if process is None:
            return ""
        self._guard.kill()
        if hasattr(os, "killpg"):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        status = process.wait()
        self._guard.communicate()
        # A descendant that left the group may still hold the pipe, so never wait for the thread.
        self._thread.submit(self._pipe.close)
        self._thread.shutdown(wait=False)
        with self._log as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - 2000))
            lines = log.read().decode(errors="replace").strip().splitlines()
        ending = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        last = [line.strip() for line in lines if not line.startswith("Extension modules")]
        fatal = [line for line in last if line.startswith("File ")]
        said = fatal[0] if fatal and status < 0 else last[-1] if last else ""
        return f"{ending}; {said}" if said else f"{ending}"

    def _start(self) -> None:
        if isinstance(self.subject, Command):
            self._launch(self.subject.words, None)
            return
        words = [sys.executable, "-P", "-m", FunctionServer.__module__, str(self.timeout / 20)]
        self._launch(words, os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))})

        def greet(pipe: Pipe) -> Reply:
            pipe.write(pickle.dumps((self._server, self._parcel)))
            return read_reply(pipe.read(4096))

        reply = self._wait(greet, INTERPRETER_SECONDS)
        if not reply.trouble:
            reply = self._wait(lambda pipe: read_reply(pipe.read(4096)), START_UP * self.timeout)
        if reply.trouble:
            self.stop()
            advice = "; a slow import needs a longer timeout" if reply.trouble == "hang" else ""
            raise InputError(f"cannot load {subject_name(self.subject)}: {reply.detail}{advice}")

    def _launch(self, words: Sequence[str], environment: dict[str, str] | None) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            process = subprocess.Popen(
                words,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                env=environment,
                start_new_session=True,
            )
        except (OSError, ValueError) as error:
            self._log.close()
            raise InputError(f"cannot start {self.subject}: {error}") from error
        self._guard = subprocess.Popen(
            [sys.executable, "-ISc", _GUARD, str(process.pid)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        assert process.stdin and process.stdout
        self._pipe = Pipe(process.stdin, process.stdout, beats=self._parcel is not None)
        self._thread = ThreadPoolExecutor(1)
        self._process = process

    def _wait(self, exchange: Callable[[Pipe], Reply], limit: float) -> Reply:
        """Run `exchange` until it ends, or the process has been silent for `limit` seconds."""
        pipe = self._pipe
        pipe.heard = time.monotonic()
        pending = self._thread.submit(exchange, pipe)
        trouble, detail = "hang", f"no answer within {limit:.3g} s"
        try:
            while (left := pipe.heard + limit - time.monotonic()) > 0 or pending.done():
                if (whole := self.deadline - time.monotonic()) <= 0:
                    self.stop()
                    raise OutOfTime
                with contextlib.suppress(TimeoutError):
                    # In short waits, since on Windows Ctrl-C does not end one.
                    return pending.result(max(min(left, whole, 0.5), 0))
        except Malformed as error:
            return Reply(trouble="shape", detail=str(error))
        except OverflowError as error:
            trouble, detail = "shape", str(error)
        except EOFError:
            trouble = "died"
            assert self._process
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._process.wait(1)  # its pipe closes a moment before it has an exit status
        self.restarts += 1
        ending = self.stop()
        return Reply(
            trouble=trouble, detail=f"the process ended ({ending})" if trouble == "died" else detail
        )
