"""The runs on which an agent's optimism is first tried."""

from collections.abc import Iterator
from dataclasses import replace

from exact_ucrl.auditing.agents import models
from exact_ucrl.auditing.agents.runs import Runner, Trial

SHAPES = ((2, 2, 2), (3, 2, 3), (2, 5, 3), (4, 3, 4), (3, 3, 3), (5, 2, 6), (9, 2, 2))


def fair_fork(runner: Runner, delta: float) -> Trial:
    return runner.scripted(replace(models.fork(2, 0), name="fair-fork"), 0.5, 1500, delta=delta)


def sampled_trials(runner: Runner, rewards: str, shapes: int = len(SHAPES)) -> Iterator[Trial]:
    for draws in (1, 4):
        for shape in SHAPES[:shapes]:
            yield runner.trial(models.random_model(runner.rng, *shape, draws), 50, rewards=rewards)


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


def backup_trials(runner: Runner) -> Iterator[Trial]:
    """For a wrong clip, start or backup. The longer runs wait for the bonus to stop hiding it."""
    yield runner.trial(models.full_reward(3), 20)
    yield from sampled_trials(runner, runner.rewards)
    yield runner.trial(models.full_reward(150), 2)
    yield runner.trial(models.path(), 2000)
    yield runner.trial(models.crossroads(cash=1), 5000)
    yield runner.trial(models.crossroads(cash=1).relabelled(), 3000)
    yield runner.trial(models.full_reward(25), 600)


def gain_trials(runner: Runner) -> Iterator[Trial]:
    """With no horizon. Every state can be reached, or the gain would rightly stay at 1."""
    yield runner.trial(models.full_reward(2), 300)
    yield runner.trial(models.river(), 2000)
    for delta in runner.deltas:
        for share, episodes in ((0.1, 500), (0.5, 20_000)):
            yield runner.scripted(models.fork(2, 0), share, episodes, delta=delta)
        if runner.rewards == "random":
            trial = runner.trial(models.noisy_rewards(), 1000, delta=delta)
            yield replace(trial, draws=runner.rng.random(trial.episodes) < 0.5)


def hidden_trials(runner: Runner, rewards: str) -> Iterator[Trial]:
    yield from sampled_trials(runner, rewards, 3)
    if rewards == "deterministic":
        yield runner.scripted(models.fork(2, 0), 0, 200, rewards=rewards)
        return
    for delta in runner.deltas:
        for share, episodes in ((0, 300), (0.5, 1000)):
            yield runner.scripted(
                models.reward_coin(0), share, episodes, delta=delta, rewards=rewards
            )
