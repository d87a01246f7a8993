"""The chain v* ≤ UCRL ≤ extended ≤ UCBVI, with every link and every solver checked.

`check` computes it and runs the checks, `result` holds and prints what it found, and `sweep` and
`report` do the same for the several sample sizes of `verify`.
"""
