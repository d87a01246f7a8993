"""Agents with no horizon, which seek the best average reward."""
