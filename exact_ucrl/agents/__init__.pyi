from .average.kl_ucrl import KLUCRL
from .average.tsde import TSDE
from .average.ucrl2 import UCRL2
from .average.ucrl2b import UCRL2B
from .average.ucrl3 import UCRL3
from .average.ucrl_2006 import UCRL2006
from .base import Algorithm
from .episodic.euler import EULER
from .episodic.extended_ucrl import ExtendedUCRL
from .episodic.greedy import Greedy
from .episodic.kl_ucbvi import KLUCBVI
from .episodic.mvp import MVP
from .episodic.psrl import PSRL
from .episodic.q_learning import QLearning
from .episodic.q_learning_hoeffding import QLearningHoeffding
from .episodic.rlsvi import RLSVI
from .episodic.ucbmq import UCBMQ
from .episodic.ucbvi import UCBVI
from .episodic.ucbvi_azar import UCBVIBernstein, UCBVIHoeffding
from .episodic.ucbvi_greedy import UCBVIGreedy
from .episodic.ucrl import UCRL
from .loop import from_loop
from .presets import PRESETS
from .problem import Problem
from .widths import SlowWidthWarning, simplified_bonus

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
    "from_loop",
    "simplified_bonus",
]
