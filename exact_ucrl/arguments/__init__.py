"""Check a proof, line by line.

Read `lines` for what a line means, and `kernel` for the rules. `terms` and `declarations` have the
formulas, `solving` puts one line to the prover, and `values` evaluates a witness. A verdict rests
on these files and on the prover.
"""
