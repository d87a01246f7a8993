"""An agent that is a program: each method is a line of JSON, and gets a line in reply."""

import json
import math
from typing import Any

from exact_ucrl.auditing.agents.play import Fields, Refused
from exact_ucrl.auditing.process.answers import depth
from exact_ucrl.auditing.process.worker import Pipe

LONGEST_LINE = 1 << 20


def message(call: str, **arguments: Any) -> str:
    return json.dumps({"call": call, **arguments})


def observation(state: int, action: int, reward: float, next_state: int, terminated: bool) -> str:
    step = {"state": state, "action": action, "reward": reward, "following": next_state}
    return message("observe", **step, terminated=terminated)


class ProgramAgent:
    """Lines are held back until an action is needed, so that a step costs one round trip."""

    def __init__(self, pipe: Pipe, problem: Fields) -> None:
        self._pipe, self._horizon, self._step = pipe, problem["horizon"], 0
        self._held = [message("make", problem=problem)]
        unseen = [math.inf] * problem["actions"]
        self._latest_rows = [[unseen] * problem["states"] for _ in range(self._horizon or 1)]
        self.q: Any = None
        self.gain: Any = None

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
        if depth(self.q) == 1:  # only the row of this step and state
            self._latest_rows[self._step][state] = self.q
            self.q = self._latest_rows if self._horizon else self._latest_rows[0]
        return last.get("action")

    def observe(self, *step: Any) -> None:
        self._held.append(observation(*step))
        if self._horizon:
            self._step += 1

    def end_episode(self) -> None:
        self._held.append(message("end_episode"))
        self._step = 0
