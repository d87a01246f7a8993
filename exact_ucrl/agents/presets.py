"""The names that stand for agents wherever one is taken."""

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
from exact_ucrl.agents.widths import simplified_bonus

PRESETS: dict[str, Algorithm] = {
    "ucrl": UCRL(),
    "ucrl-extended": ExtendedUCRL(),
    "ucbvi": UCBVI(),
    "ucbvi-hoeffding": UCBVIHoeffding(),
    "ucbvi-bernstein": UCBVIBernstein(),
    "ucbvi-simplified": UCBVI(simplified_bonus, clip="values"),
    "ucbvi-greedy": UCBVIGreedy(),
    "kl-ucbvi": KLUCBVI(),
    "euler": EULER(),
    "mvp": MVP(),
    "q-learning": QLearning(),
    "q-learning-hoeffding": QLearningHoeffding(),
    "ucbmq": UCBMQ(),
    "rlsvi": RLSVI(),
    "psrl": PSRL(),
    "greedy": Greedy(),
    "ucrl2": UCRL2(),
    "ucrl2b": UCRL2B(),
    "ucrl3": UCRL3(),
    "kl-ucrl": KLUCRL(),
    "ucrl-2006": UCRL2006(),
    "tsde": TSDE(),
}


def is_endless(agent: object) -> bool:
    """Whether an agent, or the preset of that name, is built in and has no horizon."""
    named = PRESETS.get(agent) if isinstance(agent, str) else agent
    return getattr(named, "unit", None) == "step"
