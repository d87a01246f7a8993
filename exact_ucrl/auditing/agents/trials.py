"""The runs on which an agent's optimism is tried."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from exact_ucrl.auditing.agents import models
from exact_ucrl.auditing.agents.models import Model
from exact_ucrl.auditing.agents.play import Trial
from exact_ucrl.auditing.agents.runs import Runner

GIVEN_STEPS = 20_000
SHAPES = ((2, 2, 2), (3, 2, 3), (2, 5, 3), (4, 3, 4), (3, 3, 3), (5, 2, 6), (9, 2, 2))


def fair_fork(runner: Runner, delta: float) -> Trial:
    return runner.scripted(replace(models.fork(2, 0), name="fair-fork"), 0.5, 1500, delta=delta)


def opening_trials(runner: Runner, given: Sequence[Model]) -> Iterator[Trial]:
    """Short runs, for a q that starts or is clipped too low, and for a crash at some size."""
    if runner.endless:
        yield from _gain_trials(runner)
    else:
        yield runner.trial(models.path(), 20)
        yield runner.trial(models.full_reward(3), 20)
        yield from sampled_trials(runner)
        yield runner.trial(models.full_reward(150), 2)
    yield from given_trials(runner, given)


def sampled_trials(runner: Runner) -> Iterator[Trial]:
    for draws in (1, 4):
        for shape in SHAPES:
            yield runner.trial(models.random_model(runner.rng, *shape, draws), 50)


def coin_trials(runner: Runner, delta: float) -> Iterator[Trial]:
    """A constant that is too small hides behind the logarithms at an ordinary δ, and shows at a
    tiny one. A missing factor H shows at a long horizon."""
    for model, share, episodes in (
        (models.fork(2, 0), 0, 200),
        (models.fork(2, 0), 0.9, 300),
        (models.fork(6, 0), 0, 100),
        (models.fork(6, 0), 0.5, 300),
        # Here the coin's pair is visited far less often than its state, or than the others.
        (models.fork(3, 0, starts=(0, 2, 2, 1, 2, 2, 1, 2)), 0, 800),
        (models.gamble(3, 0, safe=0.5, starts=(0, 2)), 0, 900),
        (models.fork(30, 0), 0, 50),
        (models.fork(30, 0), 0.5, 150),
        # The other states are well known first, so that their bonuses cannot make up for this one.
        (models.fork(8, 0, starts=(2, 2, 1) * 200 + (0,) * 100), 0.5, 700),
    ):
        yield runner.scripted(model, share, episodes, delta=delta)
    if runner.rewards == "random":
        for share, episodes in ((0, 300), (0.5, 1000)):
            yield runner.scripted(models.reward_coin(0), share, episodes, delta=delta)


def backup_trials(runner: Runner, episodes: int, shrinks: bool) -> Iterator[Trial]:
    """To convict a backup that was seen to be wrong: where it costs most, until the bonus no
    longer covers it."""
    coin, crossroads = models.fork(2, 0.5), models.crossroads(cash=1)
    for model in (models.swap(), coin, crossroads, crossroads.relabelled(), models.path()):
        yield runner.trial(model, episodes)
    if shrinks:  # at the tiny δ, one more run of this length is proof
        yield runner.trial(models.full_reward(25), 12_000, delta=runner.deltas[-1])


def given_trials(runner: Runner, given: Sequence[Model]) -> Iterator[Trial]:
    """The user's own models."""
    for model in given:
        yield runner.trial(model, max(GIVEN_STEPS // model.horizon, 20))


def _gain_trials(runner: Runner) -> Iterator[Trial]:
    """With no horizon. Every state can be reached, or the gain would rightly stay at 1."""
    yield runner.trial(models.full_reward(2), 300)
    yield runner.trial(models.river(), 2000)
    for delta in runner.deltas:
        for share, episodes in ((0.1, 500), (0.5, 20_000)):
            yield runner.scripted(models.fork(2, 0), share, episodes, delta=delta)
        if runner.rewards == "random":
            trial = runner.trial(models.noisy_rewards(), 1000, delta=delta)
            yield replace(trial, draws=runner.rng.random(trial.episodes) < 0.5)
