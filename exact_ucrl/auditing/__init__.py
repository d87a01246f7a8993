"""Judge someone else's implementation against the exact solvers.

`run` is the entry, and `results` what it returns. `functions` audits a step, a planner or a radius,
and `agents` a whole agent. `coverage` judges a radius, and `process` runs the code in a child.
"""
