"""The prover.

`paths` runs a statement's functions on the unknowns of its `regions`, and turns each way through
them into goals. A goal is closed by `solver` (z3, in the process of `worker`), by `boxes`, or by
`rules`, which reduce it to simpler goals by algebra and calculus on the normal forms of `forms`.
`sums` splits a goal about vectors into one for each entry. `prover` takes turns among them.
`totals` and `lengths` do the same for vectors and sums of unknown length. `samples` only tells
which goals are not worth trying, so no proof depends on it.
"""
