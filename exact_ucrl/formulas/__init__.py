"""A user's formula, such as a bonus or a side of a lemma, understood through one closed table.

The user's code runs on numbers of ours (`number`), in a scope where every name means what the
`table` says and nothing else (`reading`). What it does to those numbers is the formula. `floats`
turns that into a function for numba, and `exact_ucrl.inequalities` into logic.
"""
