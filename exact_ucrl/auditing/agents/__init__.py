"""The audit of a whole agent, on small `models` that are built to expose it.

`play` drives the agent through one trial, and `runs` hands back what it did. The checks are
`optimism` (with its `trials`, and what is read off q: the `bonus` and the `trend`), `acting`,
`learning` and `likeness`. `witness` turns a run into a failure with its script, and `audit` gives
the verdict.
"""
