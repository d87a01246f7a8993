"""The learning algorithms, one file each. `learn`, `compare` and `Agent` take these objects.

Examples
--------
>>> import exact_ucrl as eu
>>> def bonus(visits, horizon, step):
...     return (horizon - step) / visits**0.5
>>> run = eu.learn(eu.riverswim(), eu.agents.UCBVI(bonus=bonus), episodes=100)
>>> run.not_optimistic
0
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
