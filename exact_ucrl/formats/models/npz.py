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

FORMAT_VERSIONS = (1, 2)
_CSR_PARTS = ("data", "indices", "indptr")
_FIELDS = ("horizon", "initial", "available", "known", "reward_range")
_LABELS = ("state_labels", "action_labels")
_ROLES = ("transitions", "rewards", *_FIELDS, *_LABELS)
# Arrays of other tools that change the model, and so must not be passed over in silence.
_STARTS = re.compile(r"init.*|start.*|isd|(d|p|mu|rho|s)_?0", re.IGNORECASE)
_ENDS = re.compile(r"(is_?)?(termina|done).*", re.IGNORECASE)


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
        raise InputError(f"rewards has shape {shape}, not (S, A){' or (H, S, A)' * staged}")
    states, actions = shape[-2:]
    require_pairs(states, actions)
    names = [f"transitions_{part}" for part in _CSR_PARTS]
    parts = tuple(validation.numeric(arrays[name], name) for name in names)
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
        if short in kept:
            kept.setdefault(role, kept[short])
    sparse = all(f"transitions_{part}" in kept for part in _CSR_PARTS)
    if "rewards" not in kept or not (sparse or "transitions" in kept):
        raise InputError(
            f"expected the arrays 'transitions' and 'rewards', found {found}; name them after the "
            "file, as in FILE.npz:transitions=NAME,rewards=NAME,initial=NAME. A log goes to plan"
        )
    return kept


def _refuse_unread(arrays: Arrays, needs_start: bool) -> None:
    for name, array in arrays.items():
        ignore = f"or ignore it with FILE.npz:{name}="
        if needs_start and "initial" not in arrays and _STARTS.fullmatch(name):
            raise InputError(
                f"the array {quoted(name)} may be the start; use it with FILE.npz:initial={name}, "
                + ignore
            )
        if _ENDS.fullmatch(name) and array.dtype.kind in "biuf" and array.any():
            raise InputError(
                f"the array {quoted(name)} may mark where episodes end, which transitions must "
                f"show as a move to a state that absorbs and pays nothing; see to that, {ignore}"
            )


def _model(arrays: Arrays, horizon: int | None, **layout: Any) -> MDP:
    fields: dict[str, Any] = {
        name: arrays[name].item() if arrays[name].ndim == 0 else arrays[name]
        for name in _FIELDS
        if name in arrays
    }
    fields |= {name: _read_labels(arrays, name) for name in _LABELS}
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
    needs_start: bool,
    columns: Mapping[str, str] | None = None,
    **layout: Any,
) -> MDP:
    """The model in an `.npz` file. `columns` names its arrays; `layout` is for `from_arrays`."""
    arrays = read_arrays(path)
    try:
        if (version := arrays.get("format_version", np.array(1)).tolist()) not in FORMAT_VERSIONS:
            raise InputError(f"format version {quoted(version)} is not one that this release reads")
        arrays = _by_role(arrays, columns or {})
        _refuse_unread(arrays, needs_start)
        return _model(arrays, horizon, **layout)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def write_npz(mdp: MDP, path: Path) -> None:
    """Write every field of the model. What is sparse stays sparse, and what is shared, shared."""
    arrays = {name: getattr(mdp, name) for name in _FIELDS}
    for name in _LABELS:
        arrays |= _stored_labels(getattr(mdp, name), name)
    # A reader of version 1 would take a staged model for another, so it must refuse the file.
    arrays |= {"format_version": 2, "staged": True} if mdp.staged else {"format_version": 1}
    rewards = stored_steps(mdp.rewards)
    arrays["rewards"] = rewards[0] if len(rewards) == 1 else rewards
    transitions = as_table(mdp.transitions, "transitions")
    transitions = transitions[0] if is_repeated(transitions) else transitions
    if isinstance(transitions, np.ndarray):
        arrays["transitions"] = transitions
    else:
        rows = sp.csr_array(as_matrix(transitions))
        arrays |= {f"transitions_{part}": getattr(rows, part) for part in _CSR_PARTS}
    with whole_file(path) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, **arrays)
