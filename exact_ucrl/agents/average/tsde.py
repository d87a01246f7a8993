"""TSDE, Thompson sampling with dynamic episodes, after Ouyang, Gagrani, Nayyar and Jain (2017).

An episode follows the optimal policy of one model from the posterior. It ends once it is one step
longer than the episode before it, or once some pair's count has more than doubled.
"""

from dataclasses import dataclass

import numpy as np

from exact_ucrl.agents.base import Algorithm, require_at_least
from exact_ucrl.agents.parts.history import EndlessLearner
from exact_ucrl.agents.parts.tables import greedy_actions
from exact_ucrl.agents.problem import Problem
from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.compiled.jit import allocating
from exact_ucrl.core.errors import SolverError

LEAST_PRIOR = 0.01  # below it, all the weights of a drawn row can round to 0
RESTART = 1e-10
ROUNDING = 1e-12  # of the size of the bias: a smaller improvement of q is none
MOST_ITERATIONS = 10_000


@dataclass(frozen=True, repr=False)
class TSDE(Algorithm):
    """Posterior sampling with no horizon. It takes `steps`, and carries no guarantee here.

    Parameters
    ----------
    prior
        The weight of each next state in a row's Dirichlet prior. An unknown reward has a uniform
        prior.

    References
    ----------
    Ouyang, Gagrani, Nayyar and Jain (2017), "Learning unknown Markov decision processes: a Thompson
    sampling approach". Only its abstract was read, so the exact thresholds and the prior are
    unconfirmed.

    Examples
    --------
    >>> import exact_ucrl as eu
    >>> eu.learn(eu.riverswim(), eu.agents.TSDE(), steps=100_000).policy.tolist()
    [1, 1, 1, 1, 1, 1]
    """

    prior: float = 0.1

    unit = "step"
    scalable = False

    def __post_init__(self) -> None:
        super().__post_init__()
        require_at_least(self.prior, LEAST_PRIOR, "prior")

    def dense(self, problem: Problem) -> bool:
        return True

    def start(self, problem: Problem) -> EndlessLearner:
        return Learner(problem, float(self.prior))


class Learner(EndlessLearner):
    ends_at_once = True

    def __init__(self, problem: Problem, prior: float) -> None:
        super().__init__(problem, dense=True)
        self.prior, self.generator, self.began = prior, problem.generator(), 0.0

    def replan(self, t: float) -> None:
        history, generator = self.history, self.generator
        self.episodes += 1
        history.last_step[0], self.began = t + (t - self.began), t
        history.quotas[:] = 2 * history.visits + 1

        weights = generator.standard_gamma(self.transition_counts() + self.prior)
        drawn = history.totals
        if self.problem.reward_mode != "known":
            drawn = generator.beta(1 + history.totals, 1 + history.visits - history.totals)
        rewards = self.rewards(drawn, drawn)
        if not policy_iteration(weights, rewards, history.policy, self.q, self.values):
            raise SolverError(
                f"the plan at step {int(t):,} did not converge in {MOST_ITERATIONS:,} iterations"
            )
        history.policy[:] = greedy_actions(self.q, self.priorities())


@allocating
def policy_iteration(
    weights: FloatArray, rewards: FloatArray, policy: IntArray, q: FloatArray, bias: FloatArray
) -> bool:
    """Improve a policy until it is optimal, and set its q and bias. Did it converge?

    Each row of weights is divided by its sum, which makes gamma draws a Dirichlet draw. A model may
    leave some states with a tiny probability, and value iteration would need one over that many
    sweeps. Here each step restarts in state 0 with probability RESTART, so that every policy has
    one gain and a system that can be solved.
    """
    states, actions = rewards.shape
    for row in weights:
        row *= (1 - RESTART) / row.sum()
    system, paid = np.empty((states, states)), np.empty(states)
    for _ in range(MOST_ITERATIONS):
        # gain + bias(s) − P(s)·bias = r(s). The gain takes the place of bias(0), which is 0.
        for s in range(states):
            for t in range(states):
                system[s, t] = (s == t) - weights[s * actions + policy[s], t]
            system[s, 0], paid[s] = 1.0, rewards[s, policy[s]]
        solution, size, improvement = np.linalg.solve(system, paid), 1.0, 0.0
        for s in range(1, states):
            bias[s], size = solution[s], max(size, abs(solution[s]))
        ahead = weights @ bias
        for s in range(states):
            for a in range(actions):
                q[s, a] = rewards[s, a] + ahead[s * actions + a]
            best = q[s].argmax()
            improvement, policy[s] = max(improvement, q[s, best] - q[s, policy[s]]), best
        if improvement <= ROUNDING * size:
            return True
    return False
