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

from exact_ucrl.agents.average.kl_ucrl import KLUCRL
from exact_ucrl.agents.average.tsde import TSDE
from exact_ucrl.agents.average.ucrl2 import UCRL2
from exact_ucrl.agents.average.ucrl2b import UCRL2B
from exact_ucrl.agents.average.ucrl3 import UCRL3
from exact_ucrl.agents.average.ucrl_2006 import UCRL2006
from exact_ucrl.agents.base import Algorithm
from exact_ucrl.agents.episodic.euler import EULER
from exact_ucrl.agents.episodic.extended_ucrl import ExtendedUCRL
from exact_ucrl.agents.episodic.greedy import Greedy
from exact_ucrl.agents.episodic.kl_ucbvi import KLUCBVI
from exact_ucrl.agents.episodic.mvp import MVP
from exact_ucrl.agents.episodic.psrl import PSRL
from exact_ucrl.agents.episodic.q_learning import QLearning
from exact_ucrl.agents.episodic.q_learning_hoeffding import QLearningHoeffding
from exact_ucrl.agents.episodic.rlsvi import RLSVI
from exact_ucrl.agents.episodic.ucbmq import UCBMQ
from exact_ucrl.agents.episodic.ucbvi import UCBVI
from exact_ucrl.agents.episodic.ucbvi_azar import UCBVIBernstein, UCBVIHoeffding
from exact_ucrl.agents.episodic.ucbvi_greedy import UCBVIGreedy
from exact_ucrl.agents.episodic.ucrl import UCRL
from exact_ucrl.agents.parts.widths import SlowWidthWarning, simplified_bonus
from exact_ucrl.agents.presets import PRESETS
from exact_ucrl.agents.problem import Problem

__all__ = [
    "EULER",
    "KLUCBVI",
    "KLUCRL",
    "MVP",
    "PRESETS",
    "PSRL",
    "RLSVI",
    "TSDE",
    "UCBMQ",
    "UCBVI",
    "UCRL",
    "UCRL2",
    "UCRL2B",
    "UCRL3",
    "UCRL2006",
    "Algorithm",
    "ExtendedUCRL",
    "Greedy",
    "Problem",
    "QLearning",
    "QLearningHoeffding",
    "SlowWidthWarning",
    "UCBVIBernstein",
    "UCBVIGreedy",
    "UCBVIHoeffding",
    "simplified_bonus",
]
