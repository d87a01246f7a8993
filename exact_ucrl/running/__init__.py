"""Runs of agents on a known model.

`learn` checks its arguments into a `Job`. One of the `players` then plays batches of episodes or
steps on the `simulator`, and `accounting`, which alone sees the true values, turns them into
regret. `experiments` makes many such runs, and `display` has their tables and plots.
"""
