"""The audit of a function: a step, a planner or a radius."""
