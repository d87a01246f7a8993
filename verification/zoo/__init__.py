"""Right and wrong implementations that the audit must tell apart: `python -m verification.zoo`.

The functions are those of the tests, and the agents are here.
"""

from tests.auditing.zoo import register
from tests.auditing.zoo.register import ZOO, Animal
from verification.zoo import agents, no_horizon

__all__ = ["ZOO", "Animal", "agents", "no_horizon", "register"]
