"""The `.npz` file of a model: the one format that keeps all of it."""

import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import NDArray

from exact_ucrl.core import validation
from exact_ucrl.core.errors import InputError
from exact_ucrl.core.files import whole_file
from exact_ucrl.core.rows import as_given, as_matrix, as_table, is_repeated
from exact_ucrl.formats.models.arrays import from_arrays
from exact_ucrl.formats.models.lines import require_pairs
from exact_ucrl.formats.tables.text import quoted, read_arrays
from exact_ucrl.models.mdp import MDP, stored_steps

Arrays = dict[str, NDArray[Any]]

# A file has the first version whose readers take it for the model that it is.
_PLAIN, _STAGED, _WITH_TERMINAL_VALUES = FORMAT_VERSIONS = (1, 2, 3)
_CSR_PARTS = tuple(f"transitions_{part}" for part in ("data", "indices", "indptr"))
_FIELDS = ("horizon", "initial", "available", "known", "reward_range", "terminal_values")
_LABELS = ("state_labels", "action_labels")
_ROLES = ("transitions", "rewards", *_FIELDS, *_LABELS)
_READ = {*_ROLES, *_CSR_PARTS, "staged", "format_version"}


def _from_text(cell: object) -> int | str:
    """A label stored as text. Digits are an id, and a `'` guards what looks like a formula."""
    if isinstance(cell, float) and cell.is_integer():
        return int(cell)
    text = cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell)
    if re.fullmatch(r"0|-?[1-9][0-9]{0,999}", text):
        return int(text)
    return text[1:] if re.match(r"'+[=+\-@\t\r]", text) else text


def _with_tuples(label: Any) -> Any:
    return tuple(map(_with_tuples, label)) if isinstance(label, list) else label


def _read_labels(arrays: Arrays, name: str) -> Sequence[Any] | None:
    if f"{name}_json" in arrays:
        try:
            return tuple(map(_with_tuples, json.loads(arrays[f"{name}_json"].item())))
        except (ValueError, TypeError, RecursionError):
            raise InputError(f"{name}_json is not a list in JSON") from None
    if name not in arrays:
        return None
    if arrays[name].ndim == 2 and 1 not in arrays[name].shape:
        return _with_tuples(arrays[name].tolist())
    return [_from_text(cell) for cell in arrays[name].ravel().tolist()]


def _stored_labels(labels: Sequence[Any], name: str) -> Arrays:
    """The labels as text, for any reader; and as JSON too, if the text would not give them back."""
    texts = np.array([str(label) for label in labels])
    if isinstance(labels, range) or all(
        type(label) is type(found) and label == found
        for label, found in zip(labels, map(_from_text, texts.tolist()), strict=True)
    ):
        return {name: texts}
    try:
        text = json.dumps(labels, default=np.generic.item)
        kept = _with_tuples(json.loads(text)) == tuple(labels)
    except (TypeError, ValueError):
        kept = False
    if not kept:
        raise InputError(
            f"{name} cannot be saved: each must be a number, text, or a tuple of those"
        )
    return {name: texts, f"{name}_json": np.array(text)}


def _sparse_rows(arrays: Arrays, staged: bool) -> Any:
    """One matrix with row s·A + a; or, if the steps follow each other in it, one for each."""
    shape = arrays["rewards"].shape
    if (len(shape) != 2 and not (staged and len(shape) == 3)) or 0 in shape:
        expected = "(S, A) or (H, S, A)" if staged else "(S, A)"
        raise InputError(f"rewards has shape {shape}, not {expected}")
    states, actions = shape[-2:]
    require_pairs(states, actions)
    parts = tuple(validation.numeric(arrays[name], name) for name in _CSR_PARTS)
    if any(part.dtype.kind not in "iu" for part in parts[1:]):
        raise InputError("transitions_indices and transitions_indptr must be arrays of integers")
    steps = max((parts[-1].size - 1) // (states * actions), 1) if staged else 1
    try:
        rows = sp.csr_array(parts, shape=(steps * states * actions, states))
        rows.check_format()
    except (ValueError, TypeError) as error:
        raise InputError(f"the sparse transitions are not a CSR matrix: {error}") from None
    return rows if steps == 1 else as_given(rows, (steps, states, actions))


def _by_role(arrays: Arrays, names: Mapping[str, str]) -> Arrays:
    """The arrays under the names of their roles. An empty name leaves a role out."""
    found = ", ".join(map(quoted, list(arrays)[:10])) or "nothing"
    for role, name in names.items():
        if role not in _ROLES and (name or role not in arrays):
            raise InputError(f"{quoted(role)} is not axes, start, or one of {', '.join(_ROLES)}")
        if name and name not in arrays:
            raise InputError(f"there is no array {quoted(name)}, only {found}")
    kept = {key: array for key, array in arrays.items() if key not in {*names, *names.values()}}
    kept |= {role: arrays[name] for role, name in names.items() if name}
    for short, role in (("P", "transitions"), ("R", "rewards")):
        if short in kept and role not in kept:
            kept[role] = kept.pop(short)
    sparse = all(name in kept for name in _CSR_PARTS)
    if "rewards" not in kept or not (sparse or "transitions" in kept):
        raise InputError(
            f"expected the arrays 'transitions' and 'rewards', found {found}; name them after the "
            "file, as in FILE.npz:transitions=NAME,rewards=NAME,initial=NAME. A log goes to plan"
        )
    return kept


def _may_change_the_model(array: NDArray[Any]) -> bool:
    """One number may be a discount, a vector a start or terminal values, and a mask the ends."""
    return array.dtype.kind in "biuf" and bool(array.ndim < 2 or np.isin(array, (0, 1)).all())


def _refuse_unread(arrays: Arrays) -> None:
    if unread := [k for k in arrays if k not in _READ and _may_change_the_model(arrays[k])]:
        raise InputError(
            f"{' and '.join(map(quoted, unread))} may change the model, and would not be read. "
            f"Give an array its role, as in FILE.npz:initial={unread[0]} or "
            f"FILE.npz:terminal_values={unread[0]}, or ignore it: FILE.npz:{'=,'.join(unread)}="
        )


def _read_marked(arrays: Arrays) -> Any:
    try:
        return json.loads(arrays["marked_json"].item()) if "marked_json" in arrays else None
    except (ValueError, TypeError, RecursionError):
        raise InputError("marked_json is not an object in JSON") from None


def _model(arrays: Arrays, horizon: int | None, **layout: Any) -> MDP:
    fields: dict[str, Any] = {
        name: arrays[name].item() if arrays[name].ndim == 0 else arrays[name]
        for name in _FIELDS
        if name in arrays
    }
    fields |= {name: _read_labels(arrays, name) for name in _LABELS}
    fields["marked"] = _read_marked(arrays)
    stored_horizon = fields.pop("horizon", None)
    if "staged" in arrays:
        layout.setdefault("staged", bool(validation.mask(arrays["staged"], (), "staged")))
    staged = bool(layout.get("staged")) or "h" in str(layout.get("axes")).lower()
    return from_arrays(
        arrays["transitions"] if "transitions" in arrays else _sparse_rows(arrays, staged),
        arrays["rewards"],
        stored_horizon if horizon is None else horizon,
        **layout,
        **fields,
    )


def read_npz(
    path: Path,
    horizon: int | None,
    columns: Mapping[str, str] | None = None,
    **layout: Any,
) -> MDP:
    """The model in an `.npz` file. `columns` names its arrays; `layout` is for `from_arrays`."""
    arrays = read_arrays(path)
    try:
        if (version := arrays.get("format_version", np.array(1)).tolist()) not in FORMAT_VERSIONS:
            raise InputError(f"format version {quoted(version)} is not one that this release reads")
        arrays = _by_role(arrays, columns or {})
        _refuse_unread(arrays)
        return _model(arrays, horizon, **layout)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def write_npz(mdp: MDP, path: Path) -> None:
    """Write every field of the model. What is sparse stays sparse, and what is shared, shared."""
    arrays = {name: getattr(mdp, name) for name in _FIELDS}
    for name in _LABELS:
        arrays |= _stored_labels(getattr(mdp, name), name)
    arrays |= (
        {"format_version": _STAGED, "staged": True} if mdp.staged else {"format_version": _PLAIN}
    )
    if mdp.terminal_values.any():
        arrays["format_version"] = _WITH_TERMINAL_VALUES
    else:
        del arrays["terminal_values"]
    if mdp.marked:
        arrays["marked_json"] = json.dumps(mdp.marked, default=np.ndarray.tolist)
    rewards = stored_steps(mdp.rewards)
    arrays["rewards"] = rewards[0] if len(rewards) == 1 else rewards
    transitions = as_table(mdp.transitions, "transitions")
    transitions = transitions[0] if is_repeated(transitions) else transitions
    if isinstance(transitions, np.ndarray):
        arrays["transitions"] = transitions
    else:
        rows = sp.csr_array(as_matrix(transitions))
        arrays |= dict(zip(_CSR_PARTS, (rows.data, rows.indices, rows.indptr), strict=True))
    with whole_file(path) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, **arrays)
