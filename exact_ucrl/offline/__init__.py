"""Bounds on the optimal value, and policies, from a log of transitions."""
