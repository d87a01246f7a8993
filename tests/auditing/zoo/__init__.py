"""Right and wrong steps, planners and radii. Importing this enters them all in `ZOO`."""

from tests.auditing.zoo import batches, iterations, other_sets, planners, steps
from tests.auditing.zoo.register import ZOO

__all__ = ["ZOO", "batches", "iterations", "other_sets", "planners", "steps"]
