"""The diameter of a known model: the longest of the least expected times between two states.

Take any u that is 0 at a target, and let e = u − min_a P·u in the other states. If e > 0, the
least expected times t to that target satisfy

    u / max e  ≤  t  ≤  u / min e.

The sweep u ← min_a P·u + a constant that keeps the mean of u at 1 closes this bracket as fast as
the model mixes, however long the times are. It runs on many targets at once, and drops each as soon
as it cannot be the hardest to reach. A target that it leaves open goes to policy iteration.
"""

import math
import time
from collections.abc import Callable

import numpy as np

from exact_ucrl.compiled.arrays import CSR, IntArray
from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError, SolverError
from exact_ucrl.models.mdp import MDP, require_mdp
from exact_ucrl.planning.backups import EPSILON
from exact_ucrl.planning.markov import ChainSolver, ShortestPaths
from exact_ucrl.planning.summary import outward

MOST_STATES = 5000  # every state is a target, and costs some sweeps or a few linear solves
_TOLERANCE = 1e-6  # on the residual of the times, which bounds their relative error
_SWEEP_TOLERANCE = 1e-12  # relative, beside rounding
_TARGETS_AT_ONCE = 32
_MOST_ROUNDS = 1000
_DISCOUNT = 1 - 1e-10


def diameter(
    mdp: MDP, time_limit: float | None = 300.0, progress: Callable[[int], object] | None = None
) -> float:
    """The longest, over pairs of states, of the least expected number of steps between them.

    Parameters
    ----------
    mdp : MDP
        A model that is not staged, with at most 5,000 states.
    time_limit : float or None
        In seconds. None is no limit.
    progress : callable, optional
        Each state is a target in turn. This is called with the number of them that were finished
        since its last call, as a progress bar's ``update`` expects.

    Returns
    -------
    float
        The diameter, to a relative 1e-6. It is infinite if some state cannot reach another.

    Raises
    ------
    SolverError
        At the time limit, with a lower bound; or if the times are too long for floats, about 1e9.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> round(eu.diameter(eu.riverswim()), 2)
    14.72
    """
    from scipy import sparse
    from scipy.sparse import csgraph

    require_mdp(mdp)
    time_limit = validation.time_limit(time_limit)
    if not (progress is None or callable(progress)):
        raise InputError(f"progress is {progress!r}, not a function of the targets just finished")
    rows = sparse.csr_array(mdp.rows.probabilities())  # a missing action is a self-loop
    paths = ShortestPaths(rows, mdp.available)
    if csgraph.connected_components(paths.backwards, connection="strong")[0] > 1:
        return math.inf
    if mdp.states > MOST_STATES:
        raise InputError(f"the model has {mdp.states:,} states; a diameter takes {MOST_STATES:,}")
    search = _Search(rows, paths, time_limit, progress)
    return search.run() if mdp.states > 1 else 0.0


class _Search:
    """Goes through the targets. `longest` is the longest time to those that are finished."""

    def __init__(
        self,
        rows: CSR,
        paths: ShortestPaths,
        time_limit: float,
        progress: Callable[[int], object] | None,
    ) -> None:
        self.rows, self.paths, self.progress = rows, paths, progress
        self.states = rows.shape[1]
        self.actions = rows.shape[0] // self.states
        self.product = rows.toarray() if 8 * rows.nnz > math.prod(rows.shape) else rows
        self.solver = ChainSolver(paths.backwards.T.tocsr())
        self.time_limit, self.deadline = time_limit, time.monotonic() + time_limit
        self.longest, self.finished = 0.0, 0

    def run(self) -> float:
        # The states that least probability flows into are likely the hardest, so they go first.
        targets = np.argsort(self.rows.sum(axis=0), kind="stable")
        sweeps = 0
        if self.states > 10:  # as many as a few solves would take
            sweeps = int(min(64 + 4 * self.solver.work / self.rows.nnz, 1000))
        for first in range(0, self.states, _TARGETS_AT_ONCE):
            batch = targets[first : first + _TARGETS_AT_ONCE]
            left = self._sweep(batch, sweeps)
            self._finish(len(batch) - len(left))
            if first and len(left) == len(batch):  # the model mixes too slowly for sweeps
                sweeps = 0
            for target in left:
                self._iterate_policies(target)
                self._finish(1)
        return self.longest

    def _finish(self, targets: int) -> None:
        self.finished += targets
        if targets and self.progress is not None:
            self.progress(targets)

    def _check_time(self) -> None:
        if time.monotonic() > self.deadline:
            at_least = outward(max(self.longest * (1 - _TOLERANCE), 1), upwards=False, digits=5)
            raise SolverError(
                f"the diameter was not found in {self.time_limit:g} s (time_limit): after "
                f"{self.finished:,} of {self.states:,} target states, it is at least {at_least}"
            )

    def _sweep(self, targets: IntArray, sweeps: int) -> IntArray:
        """Sweep with one column of u for each target. Return the targets that are left open."""
        u = np.ones((self.states, len(targets)))
        u[targets, np.arange(len(targets))] = 0
        rounding = (int(np.diff(self.rows.indptr).max()) + 4) * EPSILON
        for _ in range(sweeps):
            self._check_time()
            own = targets, np.arange(len(targets))
            after = (self.product @ u).reshape(self.states, self.actions, -1).min(axis=1)
            e = u - after
            e[own] = e[own[0] - 1, own[1]]  # the target has no equation, so it repeats another's
            top, least, most = u.max(axis=0), e.min(axis=0), e.max(axis=0)
            error = rounding * top
            tight = most - least <= _SWEEP_TOLERANCE * least + error
            closed = tight & (2 * error <= _TOLERANCE * least)
            if closed.any():
                self.longest = max(self.longest, (top[closed] / most[closed]).max().item())
            still_open = ~closed & (top > self.longest * (least - error))
            if not still_open.any():
                return targets[:0]
            after[own] = 0
            u = after + (1 - after.sum(axis=0) / (self.states - 1))
            u[own] = 0
            u, targets = u[:, still_open], targets[still_open]
        return targets

    def _iterate_policies(self, target: int) -> None:
        """Raise `longest` to the longest least time to `target`, if that is more."""
        states = np.arange(self.states)
        others = 1.0 * (states != target)
        policy = self.paths.policy(np.array([target]), np.zeros_like(states))
        for _ in range(_MOST_ROUNDS):
            self._check_time()
            chain = self.product[states * self.actions + policy]
            times = self.solver.solve(chain, others, others)
            rounding = 1e-15 * np.abs(times).max()
            checked = np.abs(others * (1 + chain @ times) - times).max() + rounding <= _TOLERANCE
            if checked and times.max() <= self.longest:  # no better policy takes longer
                return
            if not checked:  # too slow for floats, but its discounted times show how to improve it
                times = self.solver.solve(chain, _DISCOUNT * others, others)
                rounding = 1e-15 * np.abs(times).max()
            q = (self.product @ times).reshape(self.states, self.actions)
            best = q.argmin(axis=1)
            better = (states != target) & (q[states, best] < q[states, policy] - 8 * rounding)
            if not better.any():
                if checked:
                    self.longest = times.max().item()
                    return
                break
            policy = np.where(better, best, policy)
        raise SolverError(
            f"the expected times to state {target} are too long to compute within {_TOLERANCE:g}"
        )
