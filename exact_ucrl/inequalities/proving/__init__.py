"""The prover.

`paths` runs the user's functions on unknowns, and turns each way through them into goals. A goal
is closed by `boxes` (interval arithmetic), by `solver` (z3, in the process of `worker`), or by
`rules`, which reduce it to simpler goals by algebra and calculus on the normal forms of `forms`.
`sums` splits a goal about vectors into one for each entry. `prover` takes turns among them.
`samples` only tells which goals are not worth trying, so no proof depends on it.
"""
