"""Events of a sequence of coin flips: their exact probabilities, and samples given them."""

from collections.abc import Iterator

import numpy as np

from exact_ucrl.auditing.common import Rng


class Crossing:
    """The event that, after some number n ≥ 1 of draws that each succeed with probability p, the
    successes number at most `low[n − 1]` or at least `high[n − 1]`.

    The law of the count is carried forward one draw at a time, and the mass that leaves the band is
    taken out. Only positive terms are added, so a small probability is as accurate as a large one.
    """

    def __init__(self, p: float, low: np.ndarray, high: np.ndarray | None = None) -> None:
        self.p, self.low = p, low
        self.high = np.arange(2, len(low) + 2) if high is None else high
        self.first_exits = np.zeros(len(low))
        for n, (_, _, leaving) in enumerate(self._laws()):
            self.first_exits[n] = leaving

    @property
    def probability(self) -> float:
        return float(self.first_exits.sum())

    def _laws(self) -> Iterator[tuple[int, np.ndarray, float]]:
        """After each draw: the fewest successes, the law from there up among the paths that had
        not left before, and the mass that leaves now."""
        fewest, inside, coin = 0, np.ones(1), np.array([1 - self.p, self.p])
        for low, high in zip(self.low.tolist(), self.high.tolist(), strict=True):
            law = np.convolve(inside, coin)
            start = max(low + 1 - fewest, 0)
            stop = max(high - fewest, start)
            leaving = law[:start].sum() if start else 0.0
            yield fewest, law, leaving + (law[stop:].sum() if stop < len(law) else 0.0)
            fewest, inside = fewest + start, law[start:stop]
            if not len(inside):
                return

    def samples(self, rng: Rng) -> Iterator[np.ndarray]:
        """Independent sequences of draws given the event, each up to its first exit."""
        laws = [(fewest, law) for fewest, law, _ in self._laws()]

        def mass(n: int, successes: int) -> float:
            """Of the paths with that many successes that are still inside after n draws."""
            if n == 0:
                return float(successes == 0)
            fewest, law = laws[n - 1]
            inside = self.low[n - 1] < successes < self.high[n - 1]
            return law[successes - fewest] if inside and 0 <= successes - fewest < len(law) else 0.0

        while True:
            length = 1 + int(rng.choice(len(self.low), p=self.first_exits / self.probability))
            fewest, law = laws[length - 1]
            counts = fewest + np.arange(len(law))
            law = law * ((counts <= self.low[length - 1]) | (counts >= self.high[length - 1]))
            successes = int(rng.choice(counts, p=law / law.sum()))
            draws = np.zeros(length, bool)
            for n, uniform in zip(range(length, 0, -1), rng.random(length).tolist(), strict=True):
                won = self.p * mass(n - 1, successes - 1)
                lost = (1 - self.p) * mass(n - 1, successes)
                if uniform * (won + lost) < won:
                    draws[n - 1], successes = True, successes - 1
            yield draws


class FewSuccesses:
    """The event that at most `most` of `draws` draws succeed, each with probability p."""

    def __init__(self, p: float, draws: int, most: int) -> None:
        from scipy.special import bdtr

        self._draws, self._cumulative = draws, bdtr(np.arange(most + 1), draws, p)
        self.probability = float(self._cumulative[-1])

    def samples(self, rng: Rng) -> Iterator[np.ndarray]:
        """Independent sequences of draws given the event."""
        while True:
            successes = np.searchsorted(self._cumulative, rng.random() * self.probability, "right")
            yield rng.permutation(self._draws) < successes
