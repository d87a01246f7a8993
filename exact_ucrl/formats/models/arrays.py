"""Models as arrays, in the layouts of other tools."""

from typing import Any

import numpy as np
import scipy.sparse as sp

from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.core.rows import SparseSteps, as_table, is_repeated, pair_shape
from exact_ucrl.formats.models.lines import ROW_TOLERANCE
from exact_ucrl.formats.tables.text import quoted
from exact_ucrl.models.environments import DEFAULT_HORIZON
from exact_ucrl.models.mdp import MDP


def _axis_order(axes: str | None, action_first: bool) -> str:
    """The axes in their order: s, a, n and perhaps h, for state, action, next state and step."""
    if axes is None:
        return "asn" if action_first else "san"
    order = str(axes).replace(",", "").replace(" ", "")
    if sorted(order.replace("h", "", 1)) != sorted("san"):
        raise InputError(
            f"axes is {quoted(axes)}, not an order of s, a and n (state, action and next state), "
            "with h for the step if the model is staged"
        )
    if action_first and order != "asn":
        raise InputError(f"action_first means axes=a,s,n, but axes is {quoted(axes)}")
    return order


def _stacked(name: str, matrices: Any) -> sp.csr_array:
    """One sparse S×S matrix for each action, as rows s·A + a."""
    blocks = [sp.csr_array(matrix) for matrix in matrices]
    states = blocks[0].shape[0]
    if any(block.shape != (states, states) for block in blocks):
        raise InputError(f"the matrices of {name} are not all {states}×{states}")
    order = np.arange(len(blocks) * states).reshape(len(blocks), states).T.ravel()
    return sp.vstack(blocks, format="csr")[order]


def _is_sparse_list(data: Any) -> bool:
    is_list = isinstance(data, list | tuple) or getattr(data, "dtype", None) == np.object_
    return is_list and np.iterable(data) and any(map(sp.issparse, data))


def _in_our_order(name: str, data: Any, order: str) -> Any:
    """An array with all of the axes becomes [s, a, s'] or [h, s, a, s']. Any other stays as it is.

    Transitions that serve every step may lack the axis h.
    """
    if _is_sparse_list(data) and order != "hsan":
        if order != "asn":
            raise InputError(
                f"{name} is a list of sparse matrices; say whether it has one for each action "
                "(action_first=True) or for each step (staged=True)"
            )
        return _stacked(name, data)
    table = as_table(data, name)
    if name == "transitions" and table.ndim < 4:
        order = order.replace("h", "")
    ours = "hsan"[-len(order) :]
    if order == ours:
        return table
    if table.ndim == len(order):
        return table.transpose([order.index(axis) for axis in ours])
    if name == "transitions":
        raise InputError(f"{name} has shape {table.shape}, not the axes {','.join(order)}")
    return table


def _expected_rewards(transitions: Any, rewards: Any, shape: tuple[int, int]) -> Any:
    """Rewards by state, and sparse ones by transition, become [s, a]. `MDP` takes the others."""
    states, actions = shape
    if rewards.shape == (states,):
        return np.repeat(rewards[:, None], actions, axis=1)
    if isinstance(rewards, np.ndarray):
        return rewards
    if isinstance(rewards, SparseSteps) or transitions.ndim == 4:
        raise InputError("the rewards of a staged model are a dense array")
    rows, paid = transitions.reshape(-1, states), sp.csr_array(rewards)
    if rows.shape != paid.shape:
        raise InputError(f"rewards has shape {rewards.shape}, transitions {transitions.shape}")
    return paid.multiply(rows).sum(axis=1).reshape(states, -1)


def _renormalised(transitions: Any) -> Any:
    """Rows that are close to summing to 1 now do. `MDP` names the others."""
    if isinstance(transitions, SparseSteps):
        return SparseSteps(list(map(_renormalised, transitions.matrices)), "transitions")
    transitions = sp.csr_array(transitions) if sp.issparse(transitions) else transitions
    sums = transitions.astype(np.float64, copy=False).sum(axis=-1)
    scale = np.where(np.abs(sums - 1) <= ROW_TOLERANCE, sums, 1.0)[..., None]
    return sp.csr_array(transitions / scale) if sp.issparse(transitions) else transitions / scale


def _offered(rewards: Any, shape: tuple[int, int], available: Any, staged: bool) -> Any:
    """available[s, a], without the actions whose reward is always −∞: QuantEcon marks them so."""
    if not isinstance(rewards, np.ndarray) or rewards.dtype.kind != "f":
        return available
    missing = np.isneginf(rewards)
    if staged and missing.ndim > 2:
        missing = np.asarray(missing.all(axis=0))
    if missing.shape[:2] != shape:
        return available
    return validation.marks(shape, available, None)[0] & ~missing.reshape(*shape, -1).all(axis=2)


def _by_step(transitions: Any, rewards: Any, horizon: int | None) -> tuple[Any, Any, int]:
    """A staged model's arrays without the step axes that repeat one step, and its horizon."""
    steps = [1]
    if transitions.ndim == 4:
        steps.append(transitions.shape[0])
        transitions = transitions[0] if steps[-1] == 1 or is_repeated(transitions) else transitions
    if rewards.ndim > 2:
        steps.append(rewards.shape[0])
    if horizon is None:
        horizon = max(steps) if len(steps) > 1 else DEFAULT_HORIZON
    if isinstance(rewards, np.ndarray) and rewards.ndim > 2 and len(rewards) == 1:
        rewards = np.broadcast_to(
            rewards, (validation.whole(horizon, "horizon"), *rewards.shape[1:])
        )
    return transitions, rewards, horizon


def from_arrays(
    transitions: Any,
    rewards: Any,
    horizon: int | None = None,
    *,
    axes: str | None = None,
    action_first: bool = False,
    staged: bool = False,
    **fields: Any,
) -> MDP:
    """A model from arrays as other tools keep them. Rows within 1e-5 of summing to 1 are rescaled.

    Parameters
    ----------
    transitions : array, sparse matrix or list of sparse matrices
        Probabilities [s, a, s'], or a sparse matrix with row s·A + a. With `action_first` it may
        be a list of sparse S×S matrices, one for each action.
    rewards : array
        By state [s], by pair [s, a], or laid out like the transitions. A pair whose reward is −∞
        is an action that its state does not have.
    horizon : int, optional
        By default the number of steps that a staged model's arrays have, and otherwise 20.
    axes : str, optional
        The order of the axes of the transitions: s for the state, a for the action and n for the
        next state. R's MDPtoolbox has `"s,n,a"`. The order is never guessed.
    action_first : bool
        The same as `axes="a,s,n"`, the layout of pymdptoolbox.
    staged : bool
        Whether the model may differ from step to step, as for `MDP`; an h among the `axes` says
        the same. Rewards with three axes are then [h, s, a].
    **fields
        Passed on to `MDP`.

    Examples
    --------
    >>> by_action = [[[0.5, 0.5], [0, 1]], [[1, 0], [1, 0]]]
    >>> from_arrays(by_action, [[0, 0], [1, 0]], 5, axes="a,s,n").transitions[1, 0].tolist()
    [0.0, 1.0]
    """
    order = _axis_order(axes, action_first)
    order = "h" + order if staged and "h" not in order else order
    transitions = _in_our_order("transitions", transitions, order)
    rewards = _in_our_order("rewards", rewards, order)
    if staged := "h" in order:
        transitions, rewards, horizon = _by_step(transitions, rewards, horizon)
    horizon = DEFAULT_HORIZON if horizon is None else horizon
    try:
        shape = pair_shape(transitions, "transitions", staged)
        fields["available"] = _offered(rewards, shape, fields.get("available"), staged)
        rows = _renormalised(transitions)
        return MDP(rows, _expected_rewards(rows, rewards, shape), horizon, staged=staged, **fields)
    except InputError as error:
        if transitions.ndim != 3 or not str(error).startswith("transitions"):
            raise
        raise InputError(
            f"{error}. Its axes were read as {','.join(order)} (s state, a action, n next state); "
            "give another order as in axes=s,n,a, or --action-first for a,s,n"
        ) from None
