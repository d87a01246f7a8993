"""Which ways of resetting could have written a log. A way stays until the rows contradict it."""

import numpy as np
import pandas as pd
from scipy.special import gammaln, xlogy

from exact_ucrl.compiled.arrays import BoolArray, IntArray
from exact_ucrl.formats.logs.streams import (
    HEAD,
    MOST_ENVS,
    Rows,
    count_resetting_envs,
    in_turns,
    jumps_if_shuffled,
)

_DECISIVE = 1e9  # the odds at which chance is ruled out
_MOST_LACKING = 0.8  # the share of the episodes that may be their environment's first
_TELLING_JUMPS = 50  # rows that would have fewer if they were shuffled do not show their order


def ends_before_resets(rows: Rows) -> IntArray:
    """A reset row may still carry the old episode's id, and then closes nothing."""
    ends = rows.ends
    return ends[rows.flagged[ends] | rows.first[ends] | ~rows.flagged[ends - 1]]


def _unmatched(arrivals: IntArray, departures: IntArray) -> int:
    size = max(arrivals.max(initial=0), departures.max(initial=0)) + 1
    surplus = np.bincount(arrivals[arrivals >= 0], minlength=size)
    return int(np.maximum(surplus - np.bincount(departures, minlength=size), 0).sum())


def unmatched_ends(rows: Rows, ends: IntArray) -> int:
    """How many episodes stop in a state from which no later one sets out.

    Under automatic resets there are none, in whatever order whole episodes were written, but for
    the last of each environment.
    """
    return _unmatched(rows.target[ends], rows.state[ends + 1])


def _like_a_reset(rows: Rows, at: IntArray | slice) -> BoolArray:
    return ~rows.flagged[at] & (rows.reward is None or rows.reward[at] == 0)


def _follow_the_action(rows: Rows, at: IntArray) -> bool:
    """Do these rows leave one state, for next states that depend on the action? A reset's do not.

    The likelihood of a Dirichlet mixture for each action, over the best that any one distribution
    gives, reaches x by chance with probability at most 1/x.
    """
    at = at[rows.target[at] >= 0]
    if not len(at) or np.ptp(rows.state[at]):
        return False
    action, target = (np.unique(x[at], return_inverse=True)[1] for x in (rows.pair, rows.target))
    by_action, by_target = np.bincount(action), np.bincount(target)
    cells = np.unique(action * len(by_target) + target, return_counts=True)[1]
    prior = len(by_target) / 2
    mixture = (gammaln(cells + 0.5) - gammaln(0.5)).sum()
    mixture -= (gammaln(by_action + prior) - gammaln(prior)).sum()
    return bool(mixture - xlogy(by_target, by_target / len(at)).sum() > np.log(_DECISIVE))


def fits_same_step(rows: Rows) -> bool:
    ends = rows.ends
    return len(ends) > 0 and unmatched_ends(rows, ends) <= min(32, len(ends) // 10)


def _in_place(rows: Rows, ends: IntArray) -> BoolArray:
    return (rows.target[ends] == rows.state[ends + 1]) | (rows.target[ends] < 0)


def _without_a_reset(rows: Rows, ends: IntArray) -> int:
    """How many of the ends, at least, lack a reset among the rows that follow the ends."""
    unlike = int(np.count_nonzero(~_like_a_reset(rows, ends + 1)))
    return max(unmatched_ends(rows, ends), unlike)


def _runs(rows: Rows) -> tuple[IntArray, IntArray, BoolArray]:
    """Each unbroken run's first row and length, and whether it is a whole, truncated episode."""
    firsts = np.union1d(rows.begins, rows.jumps + 1)
    lengths = np.diff(firsts, append=len(rows))
    cut = (rows.flagged & ~rows.terminated & ~rows.ambiguous)[firsts + lengths - 1]
    return firsts, lengths, cut & rows.closes[firsts - 1] & ~rows.first[firsts]


def _keeps_a_time_limit(rows: Rows, times: int) -> bool:
    """Is every truncation at the longest episode's last step, with no step always like a reset?"""
    firsts, lengths, cut = _runs(rows)
    if cut.sum() < times or (lengths[cut] < lengths.max()).any():
        return False
    steps = firsts[cut, None] + np.arange(lengths.max())
    return not _like_a_reset(rows, steps).all(axis=0).any()


def order_is_unseen(rows: Rows) -> bool:
    """Do ends lack their resets, among rows whose order may be the cause?

    It may if many rows jump, or if they would follow on in any order, as those of one state do. Ids
    that change at the flags then still show their order, and so does a time limit.
    """
    if not len(ends := ends_before_resets(rows)) or not (lacking := _without_a_reset(rows, ends)):
        return False
    if len(ends) // 10 < lacking <= 2 * len(rows.jumps):
        return True
    if _in_place(rows, ends).mean() < 0.5:
        return False
    telling = min(_TELLING_JUMPS, len(rows) / 20)
    if any(jumps_if_shuffled(part) >= telling for part in (rows.take(slice(HEAD)), rows)):
        return False
    if rows.episode is None:
        return not _keeps_a_time_limit(rows, 2)
    flags = ends[rows.flagged[ends]]
    reversed_order = len(flags) and _like_a_reset(rows, flags - 1).all()
    return bool(reversed_order or (rows.episode[flags] == rows.episode[flags + 1]).any())


def _few_episodes_each(rows: Rows, ends: IntArray) -> bool:
    """Does each episode begin with a reset, or else where resets lead, as an environment's first?

    If environments wrote whole episodes and only a few each, many episodes are of the second kind.
    """
    after = ends + 1
    resets = _like_a_reset(rows, after) & np.isin(rows.state[after], rows.target[ends])
    firsts = np.isin(rows.state[after], rows.target[after[resets]])
    return bool(
        (resets | firsts).all() and firsts.sum() <= min(MOST_ENVS, _MOST_LACKING * len(ends))
    )


def _unlike_other_steps(rows: Rows, after: IntArray) -> bool:
    """Do these rows show the commonest reset more often than their pairs do? Steps would not."""
    like = _like_a_reset(rows, slice(None)) & (rows.target >= 0)
    like &= rows.target == np.bincount(rows.target[after[like[after]]], minlength=1).argmax()
    after = after[~rows.flagged[after]]  # a time limit flags late steps only
    pairs = rows.pair[after]
    shown, visits = (np.bincount(rows.pair, which)[pairs] for which in (like, ~rows.flagged))
    expected = (shown / visits).sum()
    excess = max(np.count_nonzero(like[after]) - expected, 0)
    return bool(2 * excess**2 > len(after) * np.log(_DECISIVE))  # by Hoeffding's inequality


def _fits_next_step(rows: Rows) -> bool:
    """Does a reset follow each end, but for one end of each environment?"""
    if not len(ends := ends_before_resets(rows)):
        return False
    lacking = _without_a_reset(rows, ends)
    if lacking <= min(MOST_ENVS, len(ends) // 10):
        return not _follow_the_action(rows, ends + 1)
    if lacking > min(MOST_ENVS, _MOST_LACKING * len(ends)):
        return False
    return _few_episodes_each(rows, ends) or _unlike_other_steps(rows, ends + 1)


def _first_of_each_kind(rows: Rows, at: IntArray, ends: IntArray, lacking: int) -> BoolArray:
    """Of these rows like a reset, enough to stand for the resets that are `lacking` after `ends`.

    Of rows that are alike it does not matter which were the resets. Twice the number is taken,
    since as many ends may have been lost as resets.
    """
    stops = rows.target[ends]
    arrivals = np.bincount(stops[stops >= 0], minlength=rows.state.max() + 1) + (stops < 0).sum()
    turn = pd.Series(at).groupby([rows.pair[at], rows.target[at]]).cumcount().to_numpy()
    return turn < 2 * np.minimum(arrivals[rows.state[at]], lacking)


def resets_anywhere(rows: Rows) -> IntArray:
    """Among rows in no known order, those that may be next-step resets."""
    like, ends = np.flatnonzero(_like_a_reset(rows, slice(None))), np.flatnonzero(rows.flagged)
    return like[_first_of_each_kind(rows, like, ends, len(ends))]


def stray_resets(rows: Rows) -> IntArray:
    """Among rows in order, those that may be next-step resets although they follow no end.

    Joining or losing rows can part a reset from its end, and no jump need show it. What shows is
    another end without its reset, or an episode that outlasts the time limit.
    """
    ends = ends_before_resets(rows)
    if not len(ends) or rows.episode is not None:
        return ends[:0]
    lacking = _without_a_reset(rows, ends)
    if lacking > _MOST_LACKING * len(ends):  # the user says that there are resets, so elsewhere
        return resets_anywhere(rows)
    if (in_place := _in_place(rows, ends).mean()) < 0.5:  # then most seams show as jumps
        lacking = min(lacking, int(2 * in_place * len(rows.jumps)))
    _, lengths, cut = _runs(rows)
    limit = np.median(lengths[cut]) if cut.any() else np.inf
    too_long = (lengths > limit) & (2 * np.count_nonzero(lengths[cut] == limit) > cut.sum())
    if not (lacking or too_long.any()):
        return ends[:0]

    like = _like_a_reset(rows, slice(None))
    resets, like[ends + 1] = ends[like[ends + 1]] + 1, False
    like &= np.isin(rows.state, np.r_[rows.target[ends], rows.state[resets]])
    at = np.flatnonzero(like & np.isin(rows.target, rows.target[resets]))
    return at[_first_of_each_kind(rows, at, ends, lacking) | np.repeat(too_long, lengths)[at]]


def _resets_may_be_anywhere(rows: Rows, ends: IntArray, written: Rows | None) -> bool:
    """Where the order is not seen, only too few rows like a reset can tell against resets."""
    if not order_is_unseen(rows):
        return False
    lacking = _unmatched(rows.target[ends], rows.state[_like_a_reset(rows, slice(None))])
    if len(rows.jumps):
        return lacking <= len(ends) // 4
    if lacking == len(ends) or lacking > max(MOST_ENVS, len(ends) // 4):
        return False
    if written is None:
        return True
    head = written.take(slice(HEAD))
    turns = (in_turns(head, envs) for envs in range(2, min(MOST_ENVS, len(head) // 32) + 1))
    return not any(_keeps_a_time_limit(streams, 8) for streams in turns)


def for_next_step(rows: Rows, written: Rows | None) -> Rows | None:
    """The rows in an order in which next-step resets may have written them, if there is one.

    The rows as `written` are given if the number of environments is still open.
    """
    if not len(ends := ends_before_resets(rows)):
        return None
    if written is not None and (envs := count_resetting_envs(written)):
        turns = in_turns(written, envs)
        if _without_a_reset(rows, ends) and _fits_next_step(turns):
            return turns
    return rows if _fits_next_step(rows) or _resets_may_be_anywhere(rows, ends, written) else None


def possible_resets(rows: Rows, written: Rows | None) -> dict[str, Rows]:
    """The ways of resetting that the rows do not contradict, each with the rows in its order."""
    possible = {"plain": rows}
    if (turns := for_next_step(rows, written)) is not None:
        possible["next-step"] = turns
    if fits_same_step(rows):
        possible["same-step"] = rows
    return possible


def only_the_start_is_open(rows: Rows) -> bool:
    """Does every episode terminate in the state where the log begins, which no move leads to?

    Either that state is the start, or it is terminal and the log begins on a next-step reset. The
    rows of all other states are the same in both readings.
    """
    state = rows.state[0]
    if (rows.state[rows.ends + 1] != state).any() or (rows.state[rows.first] != state).any():
        return False
    return bool(rows.terminated[rows.ends].all() and state not in rows.target[~rows.terminated])


def unplaced_resets(rows: Rows) -> IntArray:
    """Among rows out of order, the ends that an automatic reset may have followed.

    After such a reset, the state in which an episode stopped is also the state of a row. After a
    termination only a reset on a row of its own matters, which pays 0.
    """
    ends = np.flatnonzero(rows.flagged & (rows.target >= 0))
    arrivals = rows.target[ends]
    cut = np.flatnonzero(rows.flagged & ~rows.terminated)
    if len(cut) and 2 * np.isin(arrivals, rows.state).sum() > len(ends):
        return cut
    if rows.weight is None and len(ends):
        departures = rows.state[_like_a_reset(rows, slice(None))]
        if _unmatched(arrivals, departures) <= len(ends) // 4:
            return ends
    return ends[:0]
