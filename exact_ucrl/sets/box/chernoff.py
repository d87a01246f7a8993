"""Intervals from Chernoff's bound: Bernstein's form, with far smaller constants than UCRL2B's."""

from exact_ucrl.sets.box.interval import IntervalSet
from exact_ucrl.sets.widths import chernoff_row_bounds


class ChernoffSet(IntervalSet):
    """An `IntervalSet` whose bounds from counts are Chernoff's. There `scale` multiplies ε.

    Parameters
    ----------
    lower, upper, available, known
        As for `IntervalSet`.
    """

    _bounds_from_counts = staticmethod(chernoff_row_bounds)
