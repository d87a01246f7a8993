"""Proving or refuting an inequality that is given as two Python functions."""
