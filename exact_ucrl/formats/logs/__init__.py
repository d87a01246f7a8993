"""Logged transitions. A log has one reading, which is declared or shown by an exact fact.

`log_table` reads the columns, `order` puts the rows in sequence, and `steps` checks them against
the `declaration`. `doubts` asks for what is still open, `tally` counts, and `load` joins all that.
"""
