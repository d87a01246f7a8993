"""Agents with no horizon. Each wrong one is a right one with a single mistake."""

# ruff: noqa: ANN001, ANN201, ANN204
import math
from functools import partial

import numpy as np

from tests.auditing.agents.examples import UCRL2
from tests.auditing.zoo import register

right = partial(register.right, target="agent", horizon=False, verdict="valid")
wrong = partial(register.wrong, target="agent", horizon=False)


right()(UCRL2)


class ActionsOnly:
    def __init__(self, agent):
        self.act, self.observe = agent.act, agent.observe


@right(rewards="random")
class UCRL2WithRandomTies(UCRL2):
    def choose(self, q):
        return (q + 1e-9 * self.rng.random(q.shape)).argmax(axis=1)


@right()
class UCRL2WithThePapersRadius(UCRL2WithRandomTies):
    def radius(self, n):
        return np.sqrt(14 * self.S * math.log(2 * self.A * self.t / self.problem.delta) / n)


class SampledModel(UCRL2):
    def plan(self):
        self.model = self.rng.gamma(self.N + 1 / self.S) + 1e-300
        self.model /= self.model.sum(-1, keepdims=True)
        super().plan()
        self.left = np.sqrt(self.left)

    def future(self, p, moved, v):
        return self.model @ v


@right()
def posterior_sampling_with_no_horizon(problem):
    return ActionsOnly(SampledModel(problem))


wrong("optimism", verdict="undecided")(SampledModel)


@wrong("optimism")
class UCRL2WithATenthOfTheRadius(UCRL2):
    def radius(self, n):
        return super().radius(n) / 10


@wrong("optimism", verdict="undecided")
class UCRL2WithoutTheRoot(UCRL2):
    def radius(self, n):
        return super().radius(n) ** 2


@wrong("optimism")
class UCRL2FavoursTheWorstState(UCRL2):
    def future(self, p, moved, v):
        return -super().future(p, moved, -v)


@wrong("optimism", rewards="random")
class UCRL2TrustsMeanRewards(UCRL2):
    def rewards(self, n):
        return np.where(self.N.any(-1), self.paid / n, 1)


@wrong("acting")
class UCRL2KeepsTheOldPolicy(UCRL2):
    def choose(self, q):
        old, self.next = getattr(self, "next", q.argmax(axis=1)), q.argmax(axis=1)
        return old


class CertaintyEquivalent(UCRL2):
    def radius(self, n):
        return 0 * n


@wrong("learning")
def certainty_equivalent_with_no_horizon(problem):
    return ActionsOnly(CertaintyEquivalent(problem))


@wrong("learning", verdict="undecided")
class UCRL2NeverEndsAnEpisode(UCRL2):
    def act(self, state):
        return self.policy[state]


@wrong("learning", verdict="undecided")
class UCRL2NeverShrinksItsSets(UCRL2):
    def future(self, p, moved, v):
        return v.max() + 0 * moved[..., 0]
