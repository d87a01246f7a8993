"""The entry to every audit."""

from collections.abc import Callable, Sequence
from typing import Any

from exact_ucrl.auditing.agents.audit import AgentAudit, Claims
from exact_ucrl.auditing.common import Models, Options, read_models
from exact_ucrl.auditing.functions.audit import FunctionAudit
from exact_ucrl.auditing.functions.targets import TARGETS, check_options, make_task
from exact_ucrl.auditing.process.subject import NamedLoop, read_subject
from exact_ucrl.auditing.process.worker import OutOfTime
from exact_ucrl.auditing.results import AuditReport, Interrupted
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
        What an agent claims to handle: "known" (the default), "deterministic" or "random".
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
    if accept is None:
        accept = "valid" if target == "agent" and like is None else "equal"
    options = Options(
        accept=validation.choice(accept, ("equal", "valid"), "accept"),
        precision=precision,
        tolerance=tolerance,
        seed=validation.whole(seed, "seed", 0),
        skip=skip,
        models=read_models(models),
        timeout=timeout,
        time_limit=time_limit,
        progress=progress or (lambda share: None),
    )
    claimed = (also,) if isinstance(also, str) else tuple(also)
    claims = Claims(like, delta, rewards, horizon, claimed, effort)
    if target == "agent":
        check_options(sense, precision, tolerance)
        if set != "l1" or sense != "max":
            raise InputError("an agent brings its own set, and is optimistic: drop set and sense")
        return _finish(AgentAudit(function, command, claims, options))
    if claims != Claims():
        names = "like, delta, rewards, horizon, also and effort"
        raise InputError(f"{names} are for the target agent, not {target}")
    task = make_task(target, set, sense, precision, tolerance)
    subject = read_subject(function, command)
    if isinstance(subject, NamedLoop):
        raise InputError("a loop is an agent: give target='agent'")
    return _finish(FunctionAudit(task, subject, options, fail_fast))


def _finish(audit: AgentAudit | FunctionAudit) -> AuditReport:
    """Either kind can report at any moment of its run, and is told why it stopped."""
    try:
        with audit.worker:
            audit.run()
    except OutOfTime:
        limit = audit.options.time_limit
        return audit.report(f"it reached its time limit of {limit:g} s (--time-limit)")
    except KeyboardInterrupt:
        raise Interrupted(audit.report("it was interrupted")) from None
    return audit.report(None)
