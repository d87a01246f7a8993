"""The regret bounds, as arguments for the kernel.

`process` has the model and the notation. `counts` proves facts about the visits, `coverage` Lemma 1
and `radii` Lemma 3. `ucrl` and `ucbvi` prove optimism and the cost of one step, which `summing`
adds up to a bound. `bonus` reads a user's bonus, and `theorem` puts the parts together.
"""
