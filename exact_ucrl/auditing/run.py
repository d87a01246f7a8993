"""The entry to every audit."""

from collections.abc import Callable, Sequence
from typing import Any

from exact_ucrl.auditing.agents.audit import audit_agent
from exact_ucrl.auditing.common import Models, read_models
from exact_ucrl.auditing.functions.audit import audit_function
from exact_ucrl.auditing.functions.cases import make_cases
from exact_ucrl.auditing.functions.targets import TARGETS, check_options, make_task
from exact_ucrl.auditing.process.subject import Command, NamedLoop, read_subject
from exact_ucrl.auditing.process.worker import Worker
from exact_ucrl.auditing.results import AuditReport
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError


def audit(
    function: Any = None,
    target: str = "step",
    *,
    accept: str | None = None,
    loop: bool = False,
    q: str | None = None,
    values: str | None = None,
    models: Models = (),
    like: Any = None,
    set: str | Callable[..., Any] = "l1",
    sense: str = "max",
    precision: str = "float64",
    tolerance: float | None = None,
    delta: float | None = None,
    rewards: str | None = None,
    horizon: bool = True,
    also: Sequence[str] = (),
    effort: int = 1,
    command: str | Sequence[str] | None = None,
    timeout: float = 10.0,
    time_limit: float | None = 300.0,
    seed: int = 0,
    skip: Sequence[str] = (),
    fail_fast: bool = False,
    progress: Callable[[float], None] | None = None,
) -> AuditReport:
    """Judge an agent, a planner, an optimistic step or a radius, in another process.

    Parameters
    ----------
    function
        A callable, "module:function" or "path/to/file.py:function". For an agent it is
        `make(problem)`, or a built-in agent or its name.
    target
        What it computes: "step", "batch", "extended", "ucbvi", "discounted", "gain", "radius" or
        "agent".
    accept
        "equal", or "valid" to let code pass that differs from the formula and is optimistic. The
        default is "equal", but "valid" for an agent without `like`.
    loop, q, values
        `loop=True` says that the function is an agent that owns its loop. See `agents.from_loop`.
    models
        Models of your own, to be tried beside the audit's: MDPs, or their names or files.
    like
        A built-in agent, or its name, whose q the audited agent should have after the same steps.
    set
        "l1", "support", "interval", "box", "kl", or a function of (estimate, radius) that builds
        a set.
    sense
        "max", or "min" for code that plans against the worst model.
    precision, tolerance
        "float64" or "float32"; and a further error allowed, relative to the span of the values,
        for code that stands on a numerical solver.
    delta
        The one δ that an agent is told. By default it is tried at 0.05 and at 1e-12.
    rewards
        What an agent claims to handle: "known", "deterministic" or "random". By default all are
        tried, and only those that it accepts count.
    horizon
        False for an agent with no horizon. A built-in agent says this itself.
    also
        What else an agent claims to handle: "termination" of an episode, and "staged" models.
    effort
        Multiplies the length of an agent's runs.
    command
        In place of `function`, a program that answers JSON lines.
    timeout
        Seconds after which one call is a hang. Loading and the first call get three times as long,
        and a large call gets more in proportion.
    time_limit
        Seconds for the whole audit, or None. One that reaches it is undecided, unless it has
        already found the code invalid.
    seed
        Of the cases.
    skip
        Families of cases, or checks of an agent, to leave out.
    fail_fast
        Stop at the first case that keeps a function from passing.
    progress
        Called with each finished share of the work.

    Returns
    -------
    AuditReport
        Its `verdict` is "equal" to the target's formula; "valid": different, and optimistic on all
        that was tried; "invalid", with a witness in `failures`; or "undecided".

    Raises
    ------
    KeyboardInterrupt
        If it is interrupted. The exception's `report` holds what had been found.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> def step(estimate, values, radius):
    ...     return estimate @ values + min(radius, 2) / 2 * (values.max() - values.min())
    >>> report = eu.audit(step)
    >>> report.verdict, report.passed
    ('valid', False)
    """
    validation.choice(target, (*TARGETS, "agent"), "target")
    if loop or q is not None or values is not None:
        if target not in ("step", "agent") or command is not None:
            raise InputError("loop, q and values are for an agent that is a Python function")
        function, target = NamedLoop(function, q, values), "agent"
    validation.time_limit(time_limit)
    agent = target == "agent"
    if accept is None:
        accept = "valid" if agent and like is None else "equal"
    validation.choice(accept, ("equal", "valid"), "accept")
    seed = validation.whole(seed, "seed", 0)
    advance = progress or (lambda share: None)
    if agent:
        check_options(sense, precision, tolerance)
        if not isinstance(horizon, bool):
            raise InputError(f"horizon is {horizon!r}, not True or False: the audit chooses H")
        if set != "l1" or sense != "max":
            raise InputError("an agent brings its own set, and is optimistic: drop set and sense")
        return audit_agent(
            function,
            command,
            accept=accept,
            like=like,
            precision=precision,
            tolerance=tolerance,
            delta=delta,
            rewards=rewards,
            horizon=horizon,
            also=[also] if isinstance(also, str) else also,
            effort=effort,
            models=read_models(models),
            timeout=timeout,
            time_limit=time_limit,
            seed=seed,
            skip=skip,
            progress=advance,
        )
    if (like, delta, rewards, effort) != (None, None, None, 1) or also or not horizon:
        options = "like, delta, rewards, horizon, also and effort"
        raise InputError(f"{options} are for the target agent, not {target}")
    task = make_task(target, set, sense, precision, tolerance)
    subject = read_subject(function, command)
    if isinstance(subject, NamedLoop):
        raise InputError("a loop is an agent: give target='agent'")
    with Worker(subject, timeout, time_limit=time_limit) as worker:
        cases = make_cases(task, seed, skip, read_models(models), isinstance(subject, Command))
        return audit_function(
            task,
            worker,
            cases,
            accept=accept,
            seed=seed,
            skip=skip,
            fail_fast=fail_fast,
            progress=advance,
        )
