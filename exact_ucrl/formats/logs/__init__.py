"""Logged transitions, from a table to counts."""
