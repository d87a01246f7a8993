"""The audit of a whole agent, on small `models` that are built to expose it.

`play` drives the agent, and `runs` hands back what it did. The backup is judged by `peers`, whose
faults `mistakes` names, by `invariance` and by `best_action`; where the agent shows no q, by
`visits`. The size of the bonus is judged by `optimism`, on its `trials`. `acting` and `likeness`
are the other checks. `witness` turns a run into a failure, `checks` holds their order, and `audit`
gives the verdict.
"""
