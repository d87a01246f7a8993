"""Agents that play episodes of a fixed horizon."""
