"""What an algorithm declares, and what the loops ask of it.

An algorithm has two halves. The `Algorithm` is a small frozen object of options, which the user
holds. Its `start` makes the *learner* of one run.

An episodic learner plans in every episode, so it is a NamedTuple of arrays whose methods numba
compiles into the loop. They create arrays only within functions that are marked `allocating`.
A learner with no horizon plans rarely, so it is plain numpy: see `parts.history`. Both kinds draw
their random numbers from numpy's generators, which the `Problem` seeds.
"""

import functools
from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Protocol

from numpy.typing import NDArray

from exact_ucrl.agents.parts.history import EndlessLearner
from exact_ucrl.agents.parts.tables import Tables, redraw_ties
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.compiled.jit import inline, method
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.models.mdp import MDP


def name_of(function: object) -> str:
    """What to call a function, a class, a partial or a callable object."""
    function = function.func if isinstance(function, functools.partial) else function
    return getattr(function, "__name__", type(function).__name__)


def require_at_least(value: float, least: float, name: str) -> None:
    """Check an option that is one finite number."""
    if validation.shaped(validation.finite(value, name), (), name) < least:
        raise InputError(f"{name} is {value}, not a number of at least {least}")


@dataclass(frozen=True, repr=False)
class Algorithm:
    """The base of every built-in agent.

    Parameters
    ----------
    staged
        Keep counts for each step even on a model that is the same at every step.
    """

    staged: bool = field(default=False, kw_only=True)

    unit: ClassVar[str] = "episode"  # or "step", with no horizon
    stepwise: ClassVar[bool] = False  # it updates the steps that it visits, and makes no plan
    acts_on_counts: ClassVar[bool] = False  # it reads them at every step, and not only in a plan
    scalable: ClassVar[bool] = True  # it has a radius or a bonus for `scale` to multiply
    needs_episodes: ClassVar[bool] = False  # its constants depend on K
    searches: ClassVar[bool] = False  # it plans for one start state, and may leave a bracket open

    @property
    def note(self) -> str:
        """A few words that keep a reader of a table or legend from mistaking it for another."""
        return ""

    @property
    def normalised(self) -> bool:
        """Whether the learner sees rewards mapped onto [0, 1], and holds values in those units."""
        return True

    @property
    def compiled(self) -> bool:
        """Whether its steps are played in compiled code, which releases Python's lock."""
        return True

    @property
    def proved(self) -> bool:
        """Whether its constants are those of a proof, and not ones that someone chose."""
        return False

    @property
    def theorems(self) -> tuple[str, ...]:
        """The bounds of `learning.bounds` that are about it."""
        return ()

    def assumption_holds(self, mdp: MDP) -> bool:
        """Whether a model is of the kind that its proof is about."""
        return True

    def dense(self, problem: Problem) -> bool:
        """Whether it keeps a number for every row and next state."""
        return not problem.sparse

    def memory(self, problem: Problem) -> float:
        """About how many bytes a learner needs."""
        tables = 40 * ((problem.horizon or 0) + 8) * problem.states * (problem.actions + 2)
        return tables + problem.rows * (100 + 64 * problem.states * self.dense(problem))

    def start(self, problem: Problem) -> object:
        """A new `EpisodicLearner`, or `EndlessLearner`."""
        raise NotImplementedError

    def __post_init__(self) -> None:
        validation.mask(self.staged, (), "staged")

    def __repr__(self) -> str:
        shown = (
            f"{option.name}={name_of(value) if callable(value) else repr(value)}"
            for option in fields(self)
            if (value := getattr(self, option.name)) != option.default
        )
        return f"{type(self).__name__}({', '.join(shown)})"


class EpisodicLearner(Protocol):
    """An episode is `plan`, then `act` and `learn_from` at every step.

    The policy is fixed for the episode. So it makes no difference whether a step is learned from at
    once or when the episode ends, unless the algorithm `acts_on_counts` that are pooled.

    A learner that has a model shows its counts through a field `estimates`.
    """

    tables: Tables

    @method
    def plan(self, start: int) -> float:
        """Fix the episode's policy, and set values[0, start].

        Return the most by which a search may have fallen short of that value, or else 0.0.
        """

    @method
    def act(self, step: int, state: int) -> int:
        """The policy's action, after which q[step, state] is current. Asking changes no choice."""

    @method
    def observe(self, step: int, state: int, action: int, reward: float, next_state: int) -> None:
        """Learn from one step at which `act` was asked. The action need not be that answer."""

    @method
    def row_covered(self, row: int, truth: FloatArray) -> bool:
        """Optional: whether a row's set holds a distribution. Else the lecture's ball is judged."""


@inline
def learn_from(
    learner: EpisodicLearner, step: int, state: int, action: int, reward: float, next_state: int
) -> None:
    """Show a learner one step."""
    redraw_ties(learner.tables, step, state)
    learner.observe(step, state, action, reward, next_state)


@inline
def learn_from_episode(
    learner: EpisodicLearner, states: NDArray[Any], actions: NDArray[Any], rewards: FloatArray
) -> None:
    """Show a learner the steps of an episode that has ended. There is one state more than steps."""
    for step in range(len(actions)):
        learn_from(learner, step, states[step], actions[step], rewards[step], states[step + 1])


@inline
def fill_policy(learner: EpisodicLearner, policy: IntArray) -> None:
    """Write the episode's whole policy[h, s]. All of the learner's q is then current."""
    horizon, states = policy.shape
    for step in range(horizon):
        for state in range(states):
            policy[step, state] = learner.act(step, state)


def with_room(learner: Any, entries: int) -> Any:
    """A learner whose counts, if it has any, can take this many new transitions."""
    if isinstance(learner, EndlessLearner):
        learner.history = _with_room(learner.history, entries)
    elif hasattr(learner, "estimates"):
        estimates = _with_room(learner.estimates, entries)
        if estimates is not learner.estimates:
            return learner._replace(estimates=estimates)
    return learner


def _with_room(part: Any, entries: int) -> Any:
    counts = part.counts.with_room(entries)
    return part if counts is part.counts else part._replace(counts=counts)
