"""Whole agents. Each wrong one is a right one with a single mistake."""

# ruff: noqa: ANN001, ANN002, ANN201, ANN202, ANN204
import math
from functools import partial

import numpy as np

from tests.auditing.agents.examples import (
    UCBVI,
    Hidden,
    Lecture,
    PosteriorSampling,
    QLearning,
    variant,
)
from tests.auditing.zoo import register

right = partial(register.right, target="agent", verdict="valid")
wrong = partial(register.wrong, target="agent")


right()(UCBVI)


@right()
class StagedWithRandomTies(UCBVI):
    staged = random_ties = True


@right()
class InFloat32(UCBVI):
    dtype = np.float32


right()(Lecture)


@right()
class HalfRadiusTimesSpan(Lecture):
    def bonus(self, n, h, p, v):
        return self.radius(n) / 2 * np.ptp(v)


@right()
class ExtendedValueIteration(Lecture):
    def plan(self):
        n = np.maximum(self.visits()[0], 1)
        p, moved, v = self.estimate(self.N[0], n), self.radius(n)[..., None] / 2, np.zeros(self.S)
        for h in reversed(range(self.H)):
            order = v.argsort()
            below = np.maximum(np.cumsum(p[..., order], -1) - moved, 0)[..., :-1]
            self.q[h] = self.problem.rewards + v.max() - below @ np.diff(v[order])
            v = self.q[h].max(axis=1)


@right()
class InfiniteBeforeAVisit(UCBVI):
    def unvisited(self, h):
        return np.inf

    def value(self, q, h):
        return np.minimum(q.max(axis=1), self.H - h)


@right()
class HugeAndUnclipped(UCBVI):
    def unvisited(self, h):
        return 1e9

    def clip(self, h):
        return np.inf


@right()
class RowForTheLastStep(UCBVI):
    def plan(self):
        self.q = np.zeros((self.H + 1, self.S, self.A))
        super().plan()


@right()
class UntriedActionsFirst(UCBVI):
    """Its q can exceed that of the untried action that it takes."""

    def clip(self, h):
        return np.inf

    def act(self, state):
        tried = self.N[0, state].any(axis=1)
        return super().act(state) if tried.all() else tried.argmin()


@right()
class ReplansWhenACountDoubles(UCBVI):
    planned_at = 0

    def plan(self):
        visits = self.visits()
        if not self.k or (visits >= np.maximum(2 * self.planned_at, 1)).any():
            self.planned_at = visits
            super().plan()


@right()
class ReplansEveryFiftyEpisodes(StagedWithRandomTies):
    def plan(self):
        if self.k % 50 == 0:
            super().plan()


@right()
class ReplansAtEveryStep(UCBVI):
    def act(self, state):
        if self.H < 10:
            self.plan()
        return super().act(state)


@right()
class NoiseBreaksTies(UCBVI):
    def choose(self, row):
        return (row + 1e-6 * self.rng.random(self.A)).argmax()


@right()
class EmpiricalBernstein(Lecture):
    def bonus(self, n, h, p, v):
        variance = np.maximum(p @ v**2 - (p @ v) ** 2, 0)
        log = self.log + self.S
        return np.sqrt(2 * variance * log / n) + 7 * np.ptp(v) * log / (3 * np.maximum(n - 1, 1))


@right()
class BernsteinWithARoundConstant(UCBVI):
    """Fits to its q on the crossroads agree by chance on a limit below q*, in a short run."""

    def bonus(self, n, h, p, v):
        variance, log = np.maximum(p @ v**2 - (p @ v) ** 2, 0), self.log + math.log(3)
        of_rewards = np.sqrt(log / (2 * n)) * (self.problem.rewards is None)
        return np.sqrt(8 * variance * log / n) + 5 * (self.H - h) * log / n + of_rewards


@right()
class TightestHoeffding(Lecture):
    """Only the union over pairs, steps and counts, and the span that v* can have."""

    def bonus(self, n, h, p, v):
        log = np.log(n * (n + 1) * self.S * self.A * self.H / self.problem.delta)
        return (self.H - h - 1) * np.sqrt(log / (2 * n))


@right()
class RealTime(UCBVI):
    """No backward pass: only the row of the step in hand is ever filled in."""

    staged = True

    def plan(self):
        if not self.k:
            self.v = np.arange(self.H, -1, -1.0)[:, None] * np.ones(self.S)

    def act(self, state):
        h, counts = self.h, self.N[self.h, state]
        n = np.maximum(counts.sum(-1), 1)
        known = self.problem.rewards
        r = self.paid[h, state] / n if known is None else known[state]
        self.q[h, state] = r + counts @ self.v[h + 1] / n + self.bonus(n, h, None, None)
        self.v[h, state] = min(self.v[h, state], self.q[h, state].max())
        return super().act(state)


right()(QLearning)


class RandomisedValues(UCBVI):
    def bonus(self, n, h, p, v):
        return self.rng.normal(size=n.shape) * (1 / np.sqrt(n + 1) + (self.H - h) / (n + 1))

    def unvisited(self, h):
        return self.rng.normal(size=(self.S, self.A)) * (1 + self.H - h)


@right()
def psrl(problem):
    return Hidden(PosteriorSampling(problem))


@right()
def psrl_with_a_sparse_prior(problem):
    return Hidden(variant(PosteriorSampling, prior=0.05)(problem))


@right()
def psrl_with_a_heavy_prior(problem):
    return Hidden(variant(PosteriorSampling, prior=5)(problem))


@right(skip=["optimism"])
def psrl_that_shows_its_sample(problem):
    return PosteriorSampling(problem)


@right()
def rlsvi(problem):
    return Hidden(RandomisedValues(problem))


@right()
def lecture_without_q(problem):
    return Hidden(Lecture(problem))


@right()
def q_learning_without_q(problem):
    return Hidden(QLearning(problem))


@right(verdict="undecided")
class MakesUpForItsDiscount(UCBVI):
    def future(self, p, v):
        return 0.999 * p @ v + 0.001 * self.H


@right(verdict="undecided")
class RoundsUp(UCBVI):
    def plan(self):
        super().plan()
        self.q = np.ceil(100 * self.q) / 100


@right()
class RidgeRegression(UCBVI):
    """LSVI-UCB with one feature for each pair. Its bonus covers the shrinkage by n/(n + 1)."""

    def estimate(self, counts, n):
        return counts / (n[..., None] + 1)

    def bonus(self, n, h, p, v):
        return self.H * (math.sqrt(self.log / 2) + 1) / np.sqrt(n)


@right()
class BonusGrowsWithTheReward(UCBVI):
    """Chernoff's multiplicative bound, for the reward and for the next value."""

    def bonus(self, n, h, p, v):
        rate, top = self.log / n, self.H - h
        return np.sqrt(2 * top * (p @ v + self.mean_rewards(n[None])[0]) * rate) + 2 * top * rate


@right(rewards="deterministic")
class RemembersTheReward(HalfRadiusTimesSpan):
    def mean_rewards(self, n):
        return self.paid / n


@right(verdict="undecided")
class OptimisticOnlyAtTheStart(ExtendedValueIteration):
    """Like an agent that plans with one model: only its first value bounds v*."""

    def plan(self):
        super().plan()
        self.q[0] = np.where(self.q[0] == self.q[0].max(axis=1, keepdims=True), self.q[0], 0)


@right()
class IgnoresObservedRewards(TightestHoeffding):
    def mean_rewards(self, n):
        return 0 * n if self.problem.rewards is None else [self.problem.rewards]


@right(verdict="undecided")
class ShowsQByTheStepsToGo(Hidden):
    def __init__(self, problem):
        super().__init__(agent := UCBVI(problem))
        self.q = agent.q[::-1]


@right(verdict="undecided")
class LargeConstants(UCBVI):
    def bonus(self, n, h, p, v):
        return 7 * self.H * self.log / np.sqrt(n)


@right(verdict="undecided")
def large_constants_without_q(problem):
    return Hidden(LargeConstants(problem))


@right(verdict="undecided")
def large_constants_with_a_seeded_order(problem):
    order = np.random.default_rng(problem.seed).permutation(problem.actions)
    choose = lambda self, row: order[row[order].argmax()]  # noqa: E731
    return Hidden(variant(LargeConstants, choose=choose)(problem))


@right(verdict="undecided")
def large_constants_with_ties_drawn_at_each_doubling(problem):
    """Its counts grow fastest on the shortest path, so it seems to settle there."""

    class Agent(ReplansWhenACountDoubles, LargeConstants):
        drawn_at = None

        def act(self, state):
            if self.drawn_at is not self.planned_at:
                self.drawn_at, self.noise = self.planned_at, 1e-9 * self.rng.random(self.q.shape)
            return (self.q[self.h, state] + self.noise[self.h, state]).argmax()

    return Hidden(Agent(problem))


@right(like="ucbvi", verdict="equal")
class LikeTheLecture(Lecture):
    random_ties = True


@right(like="ucrl-extended", verdict="equal")
class LikeExtendedUCRL(ExtendedValueIteration):
    pass


@right(like="ucbvi", verdict="equal")
def like_the_lecture_without_q(problem):
    return Hidden(Lecture(problem))


@right(also=["termination", "staged"])
class QLearningThatTerminates(QLearning):
    def observe(self, *step):
        self.terminated = step[-1]
        super().observe(*step)

    def later(self, next_state):
        return 0 if self.terminated else super().later(next_state)


@right(also=["termination", "staged"])
class LosesTheMassThatTerminates(UCBVI):
    def __init__(self, problem):
        self.staged = problem.staged
        self.ended = np.zeros((problem.horizon if self.staged else 1, *problem.available.shape))
        super().__init__(problem)

    def visits(self):
        return super().visits() + self.ended

    def observe(self, state, action, reward, next_state, terminated):
        pair = self.h * self.staged, state, action
        super().observe(state, action, reward, next_state, terminated)
        self.N[pair][next_state] -= terminated
        self.ended[pair] += terminated


@wrong("learning", also=["termination"])
class BootstrapsPastTheEnd(UCBVI):
    pass


@wrong("learning", also=["termination"])
class DropsTheStepThatTerminates(UCBVI):
    def observe(self, *step):
        if not step[-1]:
            super().observe(*step)


@wrong("optimism", also=["termination"])
class ZeroesTheLastReward(QLearningThatTerminates):
    def observe(self, state, action, reward, next_state, terminated):
        super().observe(state, action, reward * (not terminated), next_state, terminated)


@wrong("optimism", also=["staged"], rewards="deterministic")
class PoolsStagedCounts(UCBVI):
    pass


@wrong("likeness", like="ucbvi", verdict="valid")
class DividesByOneVisitMore(Lecture):
    def estimate(self, counts, n):
        return counts / (n[..., None] + 1)


@wrong("likeness", like="ucbvi", verdict="undecided")
class DropsTheLastStep(Lecture):
    def observe(self, *step):
        if self.h < self.H - 1:
            super().observe(*step)


@wrong("likeness", like="ucbvi", verdict="valid")
class BonusIsOneVisitOld(Lecture):
    def bonus(self, n, h, p, v):
        return super().bonus(np.maximum(n - 1, 1), h, p, v)


class Greedy(UCBVI):
    def bonus(self, n, h, p, v):
        return 0


wrong("optimism")(Greedy)
wrong("optimism", verdict="undecided")(PosteriorSampling)


@wrong("optimism")
class TenthOfTheBonus(UCBVI):
    def bonus(self, n, h, p, v):
        return super().bonus(n, h, p, v) / 10


@wrong("optimism")
class TwoFifthsOfTheBonus(UCBVI):
    def bonus(self, n, h, p, v):
        return super().bonus(n, h, p, v) * 0.4


@wrong("optimism")
class QuarterRadiusTimesSpan(Lecture):
    def bonus(self, n, h, p, v):
        return self.radius(n) / 4 * np.ptp(v)


@wrong("optimism")
class BonusWithoutTheHorizon(UCBVI):
    def bonus(self, n, h, p, v):
        return np.sqrt(self.log / (2 * n))


@wrong("optimism")
class RadiusAsTheBonus(Lecture):
    def bonus(self, n, h, p, v):
        return self.radius(n)

    def clip(self, h):
        return self.H - h


@wrong("optimism")
class BonusWithoutItsRoot(UCBVI):
    def bonus(self, n, h, p, v):
        return (self.H - h) * self.log / (2 * n)


@wrong("optimism")
class LargeBonusWithoutItsRoot(Lecture):
    def bonus(self, n, h, p, v):
        return self.H * self.log / n


@wrong("optimism", verdict="undecided")
class HugeBonusWithoutItsRoot(Lecture):
    """It fails only after more episodes than the audit plays."""

    def bonus(self, n, h, p, v):
        return 10 * self.H * self.log / n


@wrong("optimism")
class BonusWithoutItsLogarithm(UCBVI):
    def bonus(self, n, h, p, v):
        return (self.H - h) * np.sqrt(1 / (2 * n))


@wrong("optimism")
class BonusOfTheExperiments(UCBVI):
    def bonus(self, n, h, p, v):
        return 1 / np.sqrt(n) + (self.H - h) / n


@wrong("optimism")
class NoUnionOverCounts(Lecture):
    def bonus(self, n, h, p, v):
        return np.ptp(v) * np.sqrt(math.log(1 / self.problem.delta) / (2 * n))


@wrong("optimism")
class BernsteinWithoutItsSecondTerm(UCBVI):
    def bonus(self, n, h, p, v):
        return np.sqrt(2 * np.maximum(p @ v**2 - (p @ v) ** 2, 0) * self.log / n)


@wrong("optimism")
class BonusByTheEpisode(UCBVI):
    def bonus(self, n, h, p, v):
        return super().bonus(self.H * self.k + 1, h, p, v)


@wrong("optimism")
class BonusByVisitsToTheState(UCBVI):
    def bonus(self, n, h, p, v):
        return super().bonus(n.sum(axis=1, keepdims=True), h, p, v)


@wrong("optimism")
class BonusGrowsWithTheStep(TightestHoeffding):
    def bonus(self, n, h, p, v):
        return super().bonus(n, self.H - 1 - h, p, v) * (h < self.H - 1)


@wrong("optimism")
class BonusSubtracted(UCBVI):
    def bonus(self, n, h, p, v):
        return -super().bonus(n, h, p, v)


@wrong("optimism")
class ClipsOneStepShort(UCBVI):
    def clip(self, h):
        return self.H - h - 1


@wrong("optimism")
class ClipsAtOne(UCBVI):
    def clip(self, h):
        return 1


@wrong("optimism")
class ClipsAtAHundred(UCBVI):
    def clip(self, h):
        return min(self.H - h, 100)


@wrong("optimism")
class UnvisitedIsWorthNothing(UCBVI):
    def unvisited(self, h):
        return 0


@wrong("optimism", "by 0.95")
class Discounts(UCBVI):
    def future(self, p, v):
        return 0.95 * p @ v


@wrong("optimism", "by 0.99")
class DiscountsSlightly(UCBVI):
    def future(self, p, v):
        return 0.99 * p @ v


@wrong("optimism", "reward by 0.99")
class ShrinksRewards(UCBVI):
    def mean_rewards(self, n):
        return 0.99 * super().mean_rewards(n)


@wrong("backup", "by 0.999", verdict="undecided")
class LazilyDiscountsVerySlightly(ReplansWhenACountDoubles):
    def future(self, p, v):
        return 0.999 * p @ v


@wrong(None, verdict="valid")
class ChargesForEachStep(Lecture):
    """A known miss: the charge is the same among peers, and the bonus covers it for 10⁷ visits."""

    def future(self, p, v):
        return p @ v - 0.002


@wrong("backup", "by 0.99", verdict="undecided")
class QLearningDiscountsSlightly(QLearning):
    def later(self, next_state):
        return 0.99 * super().later(next_state)


@wrong("backup", verdict="undecided")
class BacksUpAnEpsilonGreedyValue(UCBVI):
    def value(self, q, h):
        return 0.9 * q.max(axis=1) + 0.1 * q.mean(axis=1)


@wrong("backup", "rare", verdict="undecided")
class DropsRareSuccessors(UCBVI):
    def estimate(self, counts, n):
        kept = counts * (counts >= 0.05 * n[..., None])
        return kept / np.maximum(kept.sum(-1, keepdims=True), 1)


@wrong("backup", "a buffer", verdict="undecided")
class FreezesItsEstimate(UCBVI):
    frozen = 0

    def estimate(self, counts, n):
        self.frozen = np.where(n[..., None] <= 500, counts / n[..., None], self.frozen)
        return self.frozen


@wrong("backup", "a fixed rate", verdict="undecided")
class QLearningWithAFloorOnItsRate(QLearning):
    def rate(self, n):
        return max(0.005, super().rate(n))


@wrong("backup", verdict="undecided")
class UpdatesItsValuesInPlace(UCBVI):
    def plan(self):
        n = np.maximum(self.visits(), 1)
        p, r, v = self.estimate(self.N, n)[0], self.mean_rewards(n)[0], np.zeros(self.S)
        for h in reversed(range(self.H)):
            bonus = self.bonus(n[0], h, p, v)
            for s in range(self.S):
                self.q[h, s] = np.minimum(r[s] + p[s] @ v + bonus[s], self.H - h)
                v[s] = self.q[h, s].max()


@wrong("optimism")
class TakesTheTimeLimitForAnEnd(LosesTheMassThatTerminates):
    def observe(self, *step):
        super().observe(*step[:-1], self.h == self.H - 1)


@wrong("optimism", "swaps")
class TransposedEstimate(UCBVI):
    def future(self, p, v):
        return p.transpose(2, 1, 0) @ v


@wrong("optimism")
class NormalisesOverActions(UCBVI):
    def estimate(self, counts, n):
        return counts / n.sum(-1)[..., None, None]


@wrong("optimism", "action 0")
class ValueOfTheFirstAction(Lecture):
    def value(self, q, h):
        return q[:, 0]


@wrong("optimism", "the mean")
class AveragesOverActions(UCBVI):
    def value(self, q, h):
        return q.mean(axis=1)


@wrong("optimism", "current state")
class CountsTheStateAsItsSuccessor(UCBVI):
    def observe(self, state, action, reward, next_state, terminated):
        super().observe(state, action, reward, state, terminated)


@wrong("optimism", "the latest")
class KeepsOnlyTheLastSuccessor(UCBVI):
    def observe(self, state, action, reward, next_state, terminated):
        row = self.N[0, state, action]
        row[:] = row.sum() * (np.arange(self.S) == next_state)
        super().observe(state, action, reward, next_state, terminated)


@wrong("optimism")
class CountsEveryEpisodeAgain(UCBVI):
    """Its buffer of steps is never cleared."""

    buffer = (0, 0)

    def end_episode(self):
        if self.k:
            self.buffer = tuple(
                b + x - y
                for b, x, y in zip(self.buffer, (self.N, self.paid), self.old, strict=True)
            )
            self.N, self.paid = self.old[0] + self.buffer[0], self.old[1] + self.buffer[1]
        self.old = self.N.copy(), self.paid.copy()
        super().end_episode()


@wrong("optimism")
class MovesMassOnlyWhereItHasBeen(Lecture):
    def bonus(self, n, h, p, v):
        return np.minimum(super().bonus(n, h, p, v), np.where(p > 0, v, 0).max(-1) - p @ v)


@wrong("optimism", rewards="random")
class NoBonusForRandomRewards(RemembersTheReward):
    pass


@wrong("optimism")
class QLearningFromZero(QLearning):
    def initial(self):
        return 0.0


@wrong("optimism")
class QLearningWithATinyBonus(QLearning):
    scale = 0.02


@wrong("optimism")
class QLearningForgets(QLearning):
    def rate(self, n):
        return max(0.5, super().rate(n))


@wrong("acting", "q[0]")
class ActsOnTheFirstStep(UCBVI):
    def act(self, state):
        return self.choose(self.q[0, state])


@wrong("acting", "q[h + 1]")
class ActsOneStepAhead(UCBVI):
    def act(self, state):
        return self.choose(self.q[min(self.h + 1, self.H - 1), state])


@wrong("acting")
class ActsOnLastEpisodesPlan(UCBVI):
    def plan(self):
        self.old = self.q.copy()
        super().plan()

    def act(self, state):
        return self.choose(self.old[self.h, state])


@wrong("acting")
class SometimesActsAtRandom(UCBVI):
    def choose(self, row):
        return self.rng.integers(self.A) if self.rng.random() < 0.02 else row.argmax()


@wrong("acting")
class NumbersActionsFromOne(UCBVI):
    def act(self, state):
        return super().act(state) + 1

    def observe(self, state, action, *rest):
        super().observe(state, action - 1, *rest)


@wrong("nan")
class DividesByNoVisits(UCBVI):
    def visits(self):
        return self.N.sum(-1) + 1

    def estimate(self, counts, n):
        return counts / counts.sum(-1, keepdims=True)


@wrong("exception")
class NeverResetsItsStep(UCBVI):
    def end_episode(self):
        self.plan()


@wrong("learning")
def greedy_without_q(problem):
    return Hidden(Greedy(problem))


@wrong("learning")
def dithers_without_q(problem):
    def choose(self, row):
        return self.rng.integers(self.A) if self.rng.random() < 0.1 else row.argmax()

    return Hidden(variant(Greedy, choose=choose, unvisited=lambda self, h: 0)(problem))


@wrong("learning")
def psrl_counts_each_step_a_thousand_times(problem):
    agent = PosteriorSampling(problem)

    def observe(state, action, reward, next_state, terminated):
        PosteriorSampling.observe(agent, state, action, reward, next_state, terminated)
        agent.N[0, state, action, next_state] += 999

    agent.observe = observe
    return Hidden(agent)


# No finite run can tell the rest from an agent with large constants. They must not pass.


@wrong("learning", verdict="undecided")
class NeverReplans(UCBVI):
    def end_episode(self):
        self.h = 0


@wrong("backup", verdict="undecided")
class BonusStopsShrinking(UCBVI):
    def bonus(self, n, h, p, v):
        return super().bonus(np.minimum(n, 200), h, p, v)


@wrong("learning", verdict="undecided")
def psrl_that_discounts(problem):
    return Hidden(variant(PosteriorSampling, future=lambda self, p, v: 0.95 * p @ v)(problem))


@wrong("learning", verdict="undecided")
def acts_on_the_first_step_without_q(problem):
    return Hidden(ActsOnTheFirstStep(problem))


@wrong("learning", verdict="undecided")
def cools_a_softmax_without_q(problem):
    def choose(self, row):
        return (row * math.sqrt(self.k + 1) + self.rng.gumbel(size=self.A)).argmax()

    return Hidden(variant(Greedy, choose=choose, unvisited=lambda self, h: 0)(problem))


@wrong("learning", verdict="undecided")
def starts_high_and_dithers_less_and_less(problem):
    def choose(self, row):
        return self.rng.integers(self.A) if self.rng.random() < 0.995**self.k else row.argmax()

    return Hidden(variant(Greedy, choose=choose)(problem))


@wrong("learning", verdict="undecided")
def adds_its_bonus_only_when_it_acts(problem):
    def act(self, state):
        visits = np.maximum(self.visits()[0, state], 1e-9)
        return (self.q[self.h, state] + np.sqrt(self.log / visits)).argmax()

    return Hidden(variant(Greedy, act=act, unvisited=lambda self, h: 0)(problem))


@wrong("learning", verdict="undecided")
def acts_at_random(problem):
    return Hidden(variant(NeverReplans, random_ties=True)(problem))
