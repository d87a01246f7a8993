"""An agent made of code that owns its loop.

The loop runs as a coroutine (a greenlet) in the caller's thread. It is suspended inside
`env.reset` until the driver has a first state, and inside `env.step` until it has the outcome.
"""

import ast
import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from types import FrameType
from typing import TYPE_CHECKING, Any

import greenlet
import numpy as np

from exact_ucrl.core.errors import InputError

if TYPE_CHECKING:
    from exact_ucrl.agents.problem import Problem

PARAMETERS = ("env", "episodes", "horizon", "states", "actions", "delta", "seed", "problem")
MOST_IDLE_CALLS = 10_000  # of `reset` in a row, after which a loop is waiting for another start

# Loops that caught the exception that should have ended them. To drop one would raise it again.
_SUSPENDED_FOR_GOOD: list[greenlet.greenlet] = []


class LoopError(InputError):
    """The loop does not fit the problem, or its table cannot be read. Its learning may be right."""


class LoopEnded(LoopError):
    """The loop returned, and was then asked for another action."""


def from_loop(
    train: Callable[..., object], q: str | None = None, *, values: str | None = None
) -> "Loop":
    """Turn a function that trains on a Gymnasium environment into a `make(problem)`.

    Parameters
    ----------
    train
        It is called with those of `env`, `episodes`, `horizon`, `states`, `actions`, `delta`,
        `seed` and `problem` that it names. `env` has discrete spaces, and truncates at the horizon.
        The loop must play each episode to its end, and is stopped when the run has had enough.
    q
        An expression such as "Q" or "self.q_table". It is read as a debugger would read it, in the
        functions that are waiting for `env.step`, from the innermost out. It gives `q[h, s, a]`, or
        `q[s, a]` for all steps, and may use `np`, `horizon`, `states` and `actions`.
    values
        Likewise `values[h, s]`, for a loop that keeps no q.

    Returns
    -------
    callable
        A `make(problem)` for `audit`, `learn` and `compare`.

    Examples
    --------
    >>> import numpy as np
    >>> import exact_ucrl as eu
    >>> def train(env, episodes):
    ...     Q = np.ones((env.observation_space.n, env.action_space.n))
    ...     for _ in range(episodes):
    ...         (state, _), done = env.reset(), False
    ...         while not done:
    ...             action = Q[state].argmax()
    ...             next_state, reward, terminated, truncated, _ = env.step(action)
    ...             target = reward + 0.9 * Q[next_state].max()
    ...             Q[state, action] += 0.1 * (target - Q[state, action])
    ...             state, done = next_state, terminated or truncated
    >>> eu.learn(eu.riverswim(), eu.agents.from_loop(train, q="Q"), episodes=10).not_optimistic
    10
    """
    if not callable(train):
        raise InputError(f"train is {train!r:.60}, not a function")
    _parameters(train)
    for name, expression in (("q", q), ("values", values)):
        if expression is not None:
            _Watch(name, expression)
    return Loop(train, q, values)


@dataclass(frozen=True)
class Loop:
    """The `make(problem)` that `from_loop` returns."""

    train: Callable[..., object]
    q: str | None = None
    values: str | None = None
    own_actions_only = True

    @property
    def __name__(self) -> str:
        function = getattr(self.train, "func", self.train)
        return getattr(function, "__name__", type(function).__name__)

    def __call__(self, problem: "Problem") -> "LoopAgent":
        return LoopAgent(self, problem)


def _parameters(train: Callable[..., object]) -> dict[str, str]:
    """What each parameter of `train` is given. A first one of another name is the environment."""
    chosen = getattr(train, "keywords", {})  # by functools.partial
    named = {
        name: parameter
        for name, parameter in inspect.signature(train).parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }
    given = {name: name for name in named if name in PARAMETERS and name not in chosen}
    first = next(iter(named), None)
    if "env" not in given:
        if (
            first is None
            or first in PARAMETERS
            or named[first].default is not inspect.Parameter.empty
        ):
            raise InputError(
                "the loop must take its environment as a parameter, as train(env) does"
            )
        given[first] = "env"
    for name, parameter in named.items():
        if name not in given and parameter.default is parameter.empty:
            raise InputError(
                f"the loop's parameter {name!r} has no default, and is none of "
                f"{', '.join(PARAMETERS)}: give it a value with functools.partial"
            )
    return given


class LoopAgent:
    """A loop behind `act`, `observe` and `end_episode`. It cannot be fed another's actions."""

    own_actions_only = True

    def __init__(self, loop: Loop, problem: "Problem") -> None:
        self._name, self._problem = loop.__name__, problem
        self._q = _Watch("q", loop.q) if loop.q else None
        self._values = _Watch("values", loop.values) if loop.values else None
        self._env = _environment_class()(problem)
        self._run: greenlet.greenlet | None = None
        self._start = functools.partial(_train, loop.train, self._env, problem)
        self._episodes = self._steps = 0

    def act(self, state: int) -> Any:
        if self._run is None:
            self._run = greenlet.greenlet(self._start)
            self._resume()
        if self._env.waiting_in == "reset":
            self._resume(state)
        if self._run.dead:
            endless = self._problem.horizon is None
            played = f"{self._steps:,} steps" if endless else f"{self._episodes:,} episodes"
            advice = "let it run for ever" if endless else "let it take `episodes` as a parameter"
            raise LoopEnded(f"{self._name} returned after {played}, before the run ended: {advice}")
        if state != self._env.state:
            raise LoopError(f"{self._name} is in state {self._env.state}, not in state {state}")
        return self._env.action

    def observe(
        self, state: int, action: int, reward: float, next_state: int, terminated: bool
    ) -> None:
        if self._env.waiting_in != "step" or action != self._env.action:
            raise LoopError(f"{self._name} owns its loop, so it learns only from its own actions")
        self._steps += 1
        self._resume((next_state, reward, terminated))

    def end_episode(self) -> None:
        self._episodes += 1

    @property
    def q(self) -> np.ndarray | None:
        """The loop's table where it is waiting, or the last that was read."""
        return self._read(self._q, (self._problem.states, self._problem.actions))

    @property
    def values(self) -> np.ndarray | None:
        return self._read(self._values, (self._problem.states,))

    def close(self) -> None:
        """Stop the loop where it is waiting. Its `finally` and `with` blocks are run."""
        run = self._run
        if run is None or run.dead or self._env.closed:
            return
        self._env.closed = True
        with contextlib.suppress(Exception, SystemExit):
            run.parent = greenlet.getcurrent()  # the garbage collector may run in another loop
            run.throw()
        if not run.dead:
            _SUSPENDED_FOR_GOOD.append(run)

    def __del__(self) -> None:
        if hasattr(self, "_run"):
            self.close()

    def _resume(self, *answer: object) -> None:
        """Run the loop until it waits again. An exception of its own comes out here."""
        assert self._run is not None
        if self._env.closed:
            raise LoopError(f"{self._name} has been stopped")
        self._env.waiting_in = None
        self._run.switch(*answer)
        if self._env.complaint:
            self.close()
            raise LoopError(f"{self._name} {self._env.complaint}")

    def _read(self, watch: "_Watch | None", one_step: tuple[int, ...]) -> np.ndarray | None:
        if watch is None or self._run is None:
            return None
        if self._env.waiting_in == "step" and not self._env.closed:
            watch.read(self._run.gr_frame, self._problem)
        table, horizon = watch.table, self._problem.horizon
        if table is not None and horizon is not None and table.shape == one_step:
            return np.broadcast_to(table, (horizon, *one_step))
        return table


def _train(train: Callable[..., object], env: object, problem: "Problem") -> None:
    offered = {name: getattr(problem, name) for name in PARAMETERS[1:-1]}
    offered |= {"env": env, "problem": problem}
    signature, given = inspect.signature(train), _parameters(train)
    arguments = signature.bind_partial()
    for name, meaning in given.items():
        # With no horizon there are no episodes either, and a default serves better than None.
        if (
            offered[meaning] is not None
            or signature.parameters[name].default is inspect.Parameter.empty
        ):
            arguments.arguments[name] = offered[meaning]
    try:
        train(*arguments.args, **arguments.kwargs)
    except SystemExit as stop:
        if stop.code:
            raise RuntimeError(f"the loop called exit({stop.code!r})") from stop


class _Watch:
    """An expression, and the table that it last gave."""

    def __init__(self, name: str, expression: str) -> None:
        self._text = f"{name}={expression!r}"
        try:
            tree = ast.parse(expression.strip(), mode="eval")
        except (SyntaxError, AttributeError):
            raise InputError(
                f"{self._text:.80} is not the text of an expression, as 'Q' is"
            ) from None
        self._code = compile(tree, f"<{name}>", "eval")
        self._names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
        self.table: np.ndarray | None = None

    def read(self, frame: FrameType | None, problem: "Problem") -> None:
        """A frame with a local variable of the expression goes before one with globals alone."""
        frames = [(frame.f_locals, frame.f_globals) for frame in _users_frames(frame)]
        frames.sort(key=lambda names: self._names.isdisjoint(names[0]))
        sizes = {"horizon": problem.horizon, "states": problem.states, "actions": problem.actions}
        causes = []
        for local, module in frames:
            names = {"np": np, **sizes}
            for visible in (module, local):
                names.update((name, visible[name]) for name in self._names if name in visible)
            try:
                self.table = _as_array(eval(self._code, names), problem.states)
                return
            except Exception as error:
                causes.append(error)
        cause = min(causes, key=lambda error: isinstance(error, NameError))
        tables = [k for local, _ in frames for k, v in local.items() if getattr(v, "ndim", 0) > 1]
        hint = f"; its arrays are {', '.join(dict.fromkeys(tables))}" if tables else ""
        raise LoopError(f"cannot read {self._text} where the loop calls env.step: {cause}{hint}")


def _users_frames(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        if frame.f_globals is not globals():
            yield frame
        frame = frame.f_back


def _as_array(table: Any, states: int) -> np.ndarray:
    """An array, or a dictionary from states to rows, of which a defaultdict may lack some."""
    if isinstance(table, Mapping):
        default: Any = getattr(table, "default_factory", None)
        if not table.keys() <= set(range(states)) or (len(table) < states and not default):
            raise TypeError("its keys are not the states; write an expression that makes an array")
        table = [table[state] if state in table else default() for state in range(states)]
    array = np.asarray(table)
    if array.dtype.kind not in "fiu" or not array.ndim:
        raise TypeError(f"it is {table!r:.40}, not a table of numbers")
    return array


class _Suspending:
    """The loop's side: `reset` and `step` hand control to the driver, and return its answer."""

    def __init__(self, problem: "Problem") -> None:
        self.waiting_in: str | None = None
        self.complaint: str | None = None
        self.closed = False
        self.state: int | None = None
        self.action: Any = None
        self._max_episode_steps: int | None = problem.horizon
        self._masks = np.array(problem.available, np.int8)
        self._step, self._idle_calls, self._terminated = 0, 0, False

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[int, dict[str, Any]]:
        """The draws are the run's, whatever the seed. Before any step, the start stays the same."""
        horizon, self._idle_calls = self._max_episode_steps, self._idle_calls + 1
        if self._terminated or self._step == horizon or self.state is None or self.closed:
            self.state = int(self._wait("reset"))
            self._step, self._idle_calls, self._terminated = 0, 0, False
        elif self._step and horizon is None:
            self._refuse("called env.reset() in a run that has no episodes")
        elif self._step:
            self._refuse(
                f"called env.reset() after {self._step} of the episode's {horizon} steps: "
                "let it play until `terminated` or `truncated`, or take `horizon` as a parameter"
            )
        elif self._idle_calls > MOST_IDLE_CALLS:
            self._refuse("calls env.reset() again and again, and takes no step")
        return self.state, self._info()

    def step(self, action: Any) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if self.state is None or self.closed:
            self._refuse("called env.step() before env.reset()")
        if self._step == self._max_episode_steps:
            self._refuse(
                f"called env.step() after the last of the episode's {self._step} steps: "
                "let it stop when `truncated` is true"
            )
        reward = 0.0  # an end state is never left and pays nothing, so the driver is not asked
        if not self._terminated:
            self.action = action
            next_state, reward, terminated = self._wait("step")
            self.state, self._terminated = int(next_state), bool(terminated)
        self._step += 1
        truncated = self._step == self._max_episode_steps
        return self.state, float(reward), self._terminated, truncated, self._info()  # type: ignore[return-value]

    def __deepcopy__(self, memo: object) -> "_Suspending":
        """Libraries copy an environment to have it to themselves, and a run has only one."""
        return self

    def render(self) -> None:
        """There is nothing to draw."""

    def _info(self) -> dict[str, Any]:
        return {"step": self._step, "action_mask": self._masks[self.state].copy()}

    def _wait(self, call: str | None) -> Any:
        self.waiting_in = call
        return greenlet.getcurrent().parent.switch()  # type: ignore[union-attr]

    def _refuse(self, complaint: str) -> None:
        """The driver raises the error, since a bare `except` in the loop would swallow it."""
        self.complaint = self.complaint or complaint
        self._wait(None)


@functools.cache
def _environment_class() -> type[_Suspending]:
    try:
        import gymnasium
    except ImportError:
        raise LoopError("a loop needs Gymnasium: install exact-ucrl[gym]") from None

    class Environment(_Suspending, gymnasium.Env):  # type: ignore[misc, type-arg]
        def __init__(self, problem: "Problem") -> None:
            super().__init__(problem)
            seeds = np.random.SeedSequence(problem.seed).generate_state(3).tolist()
            self.observation_space = gymnasium.spaces.Discrete(problem.states, seed=seeds[0])
            self.action_space = gymnasium.spaces.Discrete(problem.actions, seed=seeds[1])
            self.reward_range = problem.reward_range  # as before Gymnasium 1.0
            self.np_random = np.random.default_rng(seeds[2])
            self.spec = gymnasium.envs.registration.EnvSpec(
                "ExactUCRL-v0", max_episode_steps=problem.horizon
            )

    return Environment
