"""From a run to a failure: its model, its history, and a script that replays it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from exact_ucrl.auditing.agents.play import OWNS_ITS_LOOP, Trial
from exact_ucrl.auditing.agents.program import message, observation
from exact_ucrl.auditing.agents.runs import Runner, Trace, Trouble
from exact_ucrl.auditing.common import Verdict
from exact_ucrl.auditing.process.answers import is_mismatch
from exact_ucrl.auditing.process.subject import Command, binding
from exact_ucrl.auditing.results import Failure

CANNOT_BE_FED = "if it learns only from its own, give it own_actions_only = True"
MOST_ROWS = 12  # of a history's table

History = list[list[tuple[int, int, float, int]]]  # the steps of each episode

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
# A step is (state, action, reward, next state).
{history}
for episode in history:
    for state, action, reward, next_state in episode:
        agent.act(state)
        agent.observe(state, action, reward, next_state, problem.ends[next_state])
    if len(episode) == problem.horizon or problem.ends[next_state]:
        agent.end_episode()
print('action', agent.act({state}))
"""
_SIMULATE = """\
starts, state, rng = {starts}, 0, np.random.default_rng(0)
for episode in range({episodes}):
    state = starts[episode % len(starts)] if problem.horizon else state
    for step in range(problem.horizon or 1):
        if not problem.ends[state]:
            action = agent.act(state)
            next_state = int(rng.choice(problem.states, p=transitions{place}[action]))
            reward = rewards{place}[action]
            agent.observe(state, action, reward, next_state, problem.ends[next_state])
            state = next_state
    if problem.horizon:
        agent.end_episode()"""


@dataclass(frozen=True, eq=False)
class Finding:
    """A failure, and the sentence that names its cause.

    `reason` stands in the verdict, in place of the usual words for its check. `shrinks` is that of
    the known `Mistake` that fits.
    """

    failure: Failure
    diagnosis: str | None = None
    reason: str | None = None
    shrinks: bool = False

    @property
    def proved(self) -> bool:
        return self.failure.verdict == "invalid"


def finding_at(
    runner: Runner,
    trace: Trace,
    step: int,
    check: str,
    text: str,
    verdict: Verdict = "invalid",
    diagnosis: str | None = None,
    *,
    state: int | None = None,
    evidence: tuple[str, ...] = (),
    entry: tuple[int, ...] | None = None,
    beside: tuple[str, Any] | None = None,
    **facts: Any,
) -> Finding:
    """A failure that shows when the agent acts at `step`, or in `state` after the last one.

    Its script prints that row of the agent's q, or else one `entry`, and `beside` it a label and
    what belongs there, by default q*.
    """
    trial, model, subject = trace.trial, trace.trial.model, runner.worker.subject
    steps = [(int(s), int(a), reward, int(t)) for s, a, reward, t in trace.steps[:step].tolist()]
    history = [
        [one for one in steps[first : first + model.horizon] if one[0] != model.end]
        for first in range(0, step, model.horizon)
    ]
    state = int(trace.states[step]) if step < len(trace.steps) else state
    if isinstance(subject, Command):
        snippet = _lines(subject, trial, history, model.starts[0] if state is None else state)
    else:
        snippet = _script(binding(subject, "make"), trial, history, state)
        if state is not None:
            snippet += _prints(runner, trial, entry or (step % model.horizon, state), beside)
    failure = Failure(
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
        evidence=(*evidence, *_described(trial, history)),
        **facts,
    )
    return Finding(failure, diagnosis)


def undecided(runner: Runner, trace: Trace, check: str, text: str, advice: str) -> Finding:
    """What a whole run leaves open, shown at the start of its last episode."""
    return finding_at(runner, trace, trace.last_start, check, text, "undecided", evidence=(advice,))


def troubled(runner: Runner, trouble: Trouble) -> Finding:
    """A run that could not go on. That is no fault in an agent of another form than the audit's."""
    trace, check, text, reason = trouble.trace, trouble.check, trouble.detail, None
    needs_horizon = check == "exception" and (not trouble.made or "NoneType" in text)
    if check in ("shape", "ended"):
        check, reason = "shape", text
    elif trace.trial.model.feeds:
        reason = f"it fails on actions that were chosen for it; {CANNOT_BE_FED}"
    elif runner.steps == len(trace.steps) and is_mismatch(text):
        reason = f"it is not a function from a problem to an agent; {OWNS_ITS_LOOP}"
    elif runner.steps == len(trace.steps) and runner.endless and needs_horizon:
        reason = "it fails when problem.horizon is None"
    step, state = len(trace.steps), trouble.state
    if reason:
        found = finding_at(runner, trace, step, check, text, "undecided", state=state)
        return replace(found, reason=reason)
    place = f"in state {state}, {trace.moment(step)}"
    diagnosis = {"nan": f"{text}.", "exception": f"It raises {text} {place}."}.get(check)
    return finding_at(runner, trace, step, check, text, "invalid", diagnosis, state=state)


def wrong_entry(
    runner: Runner,
    trace: Trace,
    entry: tuple[int, ...],
    check: str,
    diagnosis: str,
    expected: float,
    step: int | None = None,
) -> Finding:
    """An entry that is not what it should be: at that step, or else in a scripted run's table,
    where the best of a row may stand for it."""
    received = trace.table[entry].max() if step is None else trace.q[step, entry[-1]]
    step, expected = trace.last_start if step is None else step, float(expected)
    text = f"{runner.name(entry)} is {received:.6g}, where {expected:.6g} was expected"
    facts: dict[str, Any] = {"expected": expected, "received": float(received), "entry": entry}
    facts["beside"] = "expected", expected
    return finding_at(runner, trace, step, check, text, "undecided", diagnosis, **facts)


def listed(row: Iterable[float], digits: int) -> str:
    return f"[{', '.join(f'{value:.{digits}g}' for value in row)}]"


def _described(trial: Trial, history: History) -> list[str]:
    """The model's sizes, and how often each step of the history was seen."""
    problem, model = trial.problem, trial.model
    horizon = "no horizon" if model.endless else f"H = {model.horizon}"
    sizes = f"The model, {model.name}, has S = {problem['states']}, A = {problem['actions']}"
    summary = f"{sizes} and {horizon}; δ = {trial.delta:g}."
    if not (seen := Counter(step for episode in history for step in episode)):
        return [summary]
    if model.feeds:
        summary += f" The audit chose its actions; {CANNOT_BE_FED}."
    lines = [
        f"{summary} What the agent had seen:",
        "  state  action  reward  next state    times",
    ]
    for (state, action, reward, next_state), times in sorted(seen.most_common(MOST_ROWS)):
        lines.append(f"{state:7}{action:8}{reward:8.3g}{next_state:12}{times:9,}")
    if len(seen) > MOST_ROWS:
        lines.append(f"  and {len(seen) - MOST_ROWS:,} rarer kinds of step")
    return lines


def _script(make: str, trial: Trial, history: History, state: int | None) -> str:
    model, fields = trial.model, trial.problem
    table = "np.array(rewards)" if fields.pop("rewards") else "None"
    script = _PROBLEM.format(
        make=make,
        transitions=model.transitions.tolist(),
        rewards=model.rewards.tolist(),
        fields=", ".join(f"{name}={value!r}" for name, value in fields.items()),
        table=table,
    )
    if state is None:
        place = "[step][state]" if model.staged else "[state]"
        return script + _SIMULATE.format(starts=model.starts, episodes=trial.episodes, place=place)
    kinds: dict[object, int] = {}
    order = [kinds.setdefault(tuple(episode), len(kinds)) for episode in history]
    episodes = f"episodes = {list(kinds)}\nhistory = [episodes[kind] for kind in {order}]"
    return script + _REPLAY.format(history=episodes, state=state)


def _prints(
    runner: Runner, trial: Trial, entry: tuple[int, ...], beside: tuple[str, Any] | None
) -> str:
    model, lines = trial.model, []
    if runner.shows:
        index = entry[1:] if model.endless else entry[:2] if runner.shows == "values" else entry
        place = "".join(f"[{number}]" for number in index)
        lines.append(f"print('{runner.shows} ', np.array(agent.{runner.shows}{place}).tolist())")
    if model.endless:
        optimal = round(float(model.q.max()), 10)
        lines.append(f"print('gain', getattr(agent, 'gain', None), 'optimal', {optimal})")
    else:
        label, right = beside or ("q*", model.q[entry].round(12).tolist())
        lines.append(f"print({label!r}, {right})")
    return "\n".join(lines)


def _lines(program: Command, trial: Trial, history: History, state: int) -> str:
    problem = trial.problem
    lines = [message("make", problem=problem)]
    for episode in history:
        for here, action, reward, next_state in episode:
            ended = problem["ends"][next_state]
            lines += [
                message("act", state=here),
                observation(here, action, reward, next_state, ended),
            ]
        if len(episode) == problem["horizon"] or ended:
            lines.append(message("end_episode"))
    return "\n".join([f"{program} <<'END' | tail -n 1", *lines, message("act", state=state), "END"])
