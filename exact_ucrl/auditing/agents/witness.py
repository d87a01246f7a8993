"""From a run to a failure: its model, its history, and a script that replays it."""

from typing import Any

from exact_ucrl.auditing.agents.program import message, observation
from exact_ucrl.auditing.agents.runs import Trace, Trial
from exact_ucrl.auditing.functions.task import Verdict
from exact_ucrl.auditing.process.subject import Command, Source, Subject, binding
from exact_ucrl.auditing.results import Failure

_PROBLEM = """\
import random, types
import numpy as np
{make}
transitions = {transitions}
rewards = {rewards}
problem = types.SimpleNamespace({fields})
problem.rewards, problem.reward_range = {table}, (0.0, 1.0)
problem.available = np.ones((problem.states, problem.actions), bool)
problem.generator = lambda: np.random.default_rng([problem.seed, 1])
random.seed(problem.seed), np.random.seed(problem.seed)
agent = make(problem)
"""
_REPLAY = """\
# A step is (state, action, reward, following).
{history}
for episode in history:
    for state, action, reward, following in episode:
        agent.act(state)
        agent.observe(state, action, reward, following, problem.ends[following])
    if len(episode) == problem.horizon or problem.ends[following]:
        agent.end_episode()
print('action', agent.act({state}))
if getattr(agent, 'q', None) is not None:
    print('q ', np.array(agent.q{place}).tolist())
"""
_SIMULATE = """\
starts, state, rng = {starts}, 0, np.random.default_rng(0)
for episode in range({episodes}):
    state = starts[episode % len(starts)] if problem.horizon else state
    for step in range(problem.horizon or 1):
        if not problem.ends[state]:
            action = agent.act(state)
            following = int(rng.choice(problem.states, p=transitions{place}[action]))
            agent.observe(state, action, rewards{place}[action], following, problem.ends[following])
            state = following
    if problem.horizon:
        agent.end_episode()"""


def failure_at(
    subject: Subject,
    trace: Trace,
    step: int,
    check: str,
    text: str,
    verdict: Verdict = "invalid",
    state: int | None = None,
    beside: tuple[str, list[float]] | None = None,
    **facts: Any,
) -> Failure:
    """A failure that shows when the agent acts at `step`, or in `state` after the last one.

    Its script prints the agent's q there, and `beside` it another row, by default that of q*.
    """
    trial, model = trace.trial, trace.trial.model
    steps = trace.steps[:step]
    history = [
        [tuple(one) for one in steps[first : first + model.horizon] if one[0] != model.end]
        for first in range(0, step, model.horizon)
    ]
    state = trace.steps[step][0] if step < len(trace.steps) else state
    if isinstance(subject, Command):
        snippet = _lines(subject, trial, history, model.starts[0] if state is None else state)
    else:
        snippet = _script(subject, trial, history, state, step % model.horizon, beside)
    return Failure(
        check=check,
        message=text,
        verdict=verdict,
        calls=({"problem": trial.problem, "history": history, "state": state},),
        snippet=snippet,
        families=(model.name,),
        witness={
            "transitions": model.transitions.copy(),
            "rewards": model.rewards.copy(),
            "horizon": trial.problem["horizon"],
        },
        **facts,
    )


def undecided(subject: Subject, trace: Trace, check: str, text: str, advice: str) -> Failure:
    """What a whole run leaves open, shown at the start of its last episode."""
    step = len(trace.steps) - trace.trial.model.horizon
    return failure_at(subject, trace, step, check, text, "undecided", evidence=(advice,))


def _script(
    source: Source,
    trial: Trial,
    history: list[Any],
    state: int | None,
    stage: int,
    beside: tuple[str, list[float]] | None,
) -> str:
    model, fields = trial.model, trial.problem
    table = "np.array(rewards)" if fields.pop("rewards") else "None"
    script = _PROBLEM.format(
        make=binding(source, "make"),
        transitions=model.transitions.tolist(),
        rewards=model.rewards.tolist(),
        fields=", ".join(f"{name}={value!r}" for name, value in fields.items()),
        table=table,
    )
    if state is None:
        place = "[step][state]" if model.staged else "[state]"
        return script + _SIMULATE.format(starts=model.starts, episodes=trial.episodes, place=place)
    place = f"[{state}]" if model.endless else f"[{stage}][{state}]"
    script += _REPLAY.format(history=_short_history(history), state=state, place=place)
    if model.endless:
        optimal = round(float(model.q.max()), 10)
        return f"{script}print('gain', getattr(agent, 'gain', None), 'optimal', {optimal})"
    label, row = beside or ("q*", model.q[stage, state].round(12).tolist())
    return f"{script}print({label!r}, {row})"


def _short_history(history: list[Any]) -> str:
    kinds = list(dict.fromkeys(map(tuple, history)))
    if len(kinds) > 10 or len(history) == len(kinds):
        return f"history = {history}"
    episodes = f"episodes = {[list(kind) for kind in kinds]}"
    if len(kinds) == 1:
        return f"{episodes}\nhistory = episodes * {len(history)}"
    order = "".join(str(kinds.index(tuple(episode))) for episode in history)
    return f"{episodes}\nhistory = [episodes[int(digit)] for digit in {order!r}]"


def _lines(program: Command, trial: Trial, history: list[Any], state: int) -> str:
    problem = trial.problem
    lines = [message("make", problem=problem)]
    for episode in history:
        for here, action, reward, following in episode:
            ended = problem["ends"][following]
            lines += [
                message("act", state=here),
                observation(here, action, reward, following, ended),
            ]
        if len(episode) == problem["horizon"] or ended:
            lines.append(message("end_episode"))
    return "\n".join([f"{program} <<'END' | tail -n 1", *lines, message("act", state=state), "END"])
