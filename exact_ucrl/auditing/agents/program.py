"""An agent that is a program: each method is a line of JSON, and gets a line in reply."""

import json
from typing import Any

from exact_ucrl.auditing.agents.play import Refused, Request
from exact_ucrl.auditing.process.answers import depth
from exact_ucrl.auditing.process.worker import Pipe

LONGEST_LINE = 1 << 20


def message(call: str, **arguments: Any) -> str:
    return json.dumps({"call": call, **arguments})


def observation(state: int, action: int, reward: float, following: int, terminated: bool) -> str:
    step = {"state": state, "action": action, "reward": reward, "following": following}
    return message("observe", **step, terminated=terminated)


class ProgramAgent:
    """Lines are held back until an action is needed, so that a step costs one round trip."""

    def __init__(self, pipe: Pipe) -> None:
        self._pipe = pipe
        self._held: list[str] = []
        self.q: Any = None
        self.gain: Any = None

    def make(self, problem: Request) -> "ProgramAgent":
        self._problem = problem
        self._held.append(message("make", problem=problem))
        return self

    def act(self, state: int) -> Any:
        self._held.append(message("act", state=state))
        lines, self._held = self._held, []
        self._pipe.write("".join(f"{line}\n" for line in lines).encode())
        replies = [self._pipe.read(LONGEST_LINE) for _ in lines]
        for reply in replies:
            if isinstance(reply, dict) and reply.get("error") is not None:
                raise Refused(reply["error"])
        last = replies[-1] if isinstance(replies[-1], dict) else {"action": replies[-1]}
        self.q, self.gain = last.get("q"), last.get("gain")
        if depth(self.q) == 1:  # the row of this step and state, which is all that is judged
            table, horizon = [self.q] * self._problem["states"], self._problem["horizon"]
            self.q = [table] * horizon if horizon else table
        return last.get("action")

    def observe(self, *step: Any) -> None:
        self._held.append(observation(*step))

    def end_episode(self) -> None:
        self._held.append(message("end_episode"))
