"""Measure the audit of agents on wrong ones made by machine: `python -m verification.mutation`."""
