"""Families of whole models, for the finite-horizon, discounted and average-reward planners."""

from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from exact_ucrl.auditing.common import Call, Rng
from exact_ucrl.auditing.functions.cases.draws import MODEL_RADII, around, counts, pick, rows
from exact_ucrl.auditing.functions.task import Cases, Family, Model, Task


def model_call(
    task: Task,
    rng: Rng,
    shape: tuple[int, int] | None = None,
    *,
    estimate: np.ndarray | None = None,
    zeros: float = 0.1,
    radius: ArrayLike | None = None,
    rewards: np.ndarray | None = None,
    horizon: int | None = None,
    discount: float | None = None,
) -> Call:
    """A small model with rewards in [0, 1], random in whatever is not given."""
    shape = shape or _shape(rng)
    states = shape[0]
    horizon = horizon or int(rng.integers(2, 6))
    estimate = rows(rng, (*shape, states), zeros) if estimate is None else estimate
    estimate = task.admissible(estimate)
    if radius is None:
        radius = np.round(task.usual_radius(horizon) * rng.uniform(0.05, 1, shape), 3)
    rewards = rng.integers(0, 101, shape) / 100 if rewards is None else rewards
    discount = pick(rng, (0.5, 0.8, 0.9)) if discount is None else discount
    call = task.confidence.draw(rng, estimate, np.broadcast_to(radius, shape).astype(float))
    call |= {"rewards": rewards, "horizon": horizon, "discount": discount}
    wanted = pick(rng, (1e-2, 1e-4, 1e-6)) * (np.ptp(rewards) or 1.0)
    return call | {"accuracy": float(f"{max(wanted, 2 * task.finest_accuracy(call)):.0e}")}


def _shape(rng: Rng) -> tuple[int, int]:
    return int(rng.integers(2, 6)), int(rng.integers(1, 4))


def _ring(states: int) -> np.ndarray:
    stay = np.eye(states)[:, None, :]
    return (stay + np.roll(stay, 1, axis=-1)) / 2


def connected(estimate: np.ndarray) -> np.ndarray:
    """Let every action stay put or reach the next state: the gain is then one number, and the
    span rule of the papers stops without an aperiodicity transform."""
    return estimate if is_connected(estimate) else 0.6 * estimate + 0.4 * _ring(len(estimate))


def is_connected(mass: np.ndarray) -> bool:
    return bool(((mass > 0) | (_ring(len(mass)) == 0)).all())


def _plain(task: Task, rng: Rng) -> Cases:
    for _ in range(20):
        yield [model_call(task, rng)]


def _ties(task: Task, rng: Rng) -> Cases:
    for gap in (0.0,) * 8 + (1e-4, 1e-7, 1e-10) * 2:
        shape = _shape(rng)
        rewards = rng.choice(pick(rng, ([0.0, 1.0], [0.0, 0.5], [0.0], [0.5])), shape)
        yield [model_call(task, rng, shape, rewards=np.abs(rewards - gap * rng.random(shape)))]


def _zeros(task: Task, rng: Rng) -> Cases:
    for zeros in (0.5, 1.0) * 6:
        yield [model_call(task, rng, zeros=zeros)]


def _radius_among(*radii: float) -> Family:
    def family(task: Task, rng: Rng) -> Cases:
        for radius in radii * max(1, 4 // len(radii)):
            yield [model_call(task, rng, radius=radius)]
            shape = _shape(rng)
            mixed = np.where(rng.random(shape) < 0.4, radius, 0.02)
            yield [model_call(task, rng, shape, radius=mixed, zeros=0.4)]

    return family


def _breakpoints(task: Task, rng: Rng) -> Cases:
    """Every row's radius just fills the state that is best after one backup."""
    for _ in range(24):
        states = int(rng.integers(2, 7))
        total = pick(rng, (10, 20))
        estimate = counts(rng, (states, 1, states), total) / total
        rewards = rng.permutation(states)[:, None] / 8
        best = rewards.argmax() if task.sense == "max" else rewards.argmin()
        radius = [[pick(rng, around(2 * (1 - mass))[:3])] for mass in estimate[:, 0, best]]
        yield [
            model_call(
                task, rng, (states, 1), estimate=estimate, radius=radius, rewards=rewards, horizon=2
            )
        ]


def _horizons(task: Task, rng: Rng) -> Cases:
    for horizon, discount in ((1, 0.0), (2, 0.1), (3, 0.5), (10, 0.95), (33, 0.99)):
        for shape in ((2, 2), (3, 2)):
            yield [model_call(task, rng, shape, horizon=horizon, discount=discount)]
    yield [
        model_call(
            task, rng, (2, 2), estimate=counts(rng, (2, 2, 2), 8) / 8, radius=2**-9, horizon=130
        )
    ]


def _river_call(task: Task, rng: Rng, states: int, **options: Any) -> Call:
    """A small reward at hand and a large one far away, which values reach only slowly."""
    here = np.arange(states)
    estimate = np.zeros((states, 2, states))
    for action, move, mass in ((0, -1, 1.0), (1, -1, 0.125), (1, 0, 0.5), (1, 1, 0.375)):
        estimate[here, action, np.clip(here + move, 0, states - 1)] += mass
    rewards = np.zeros((states, 2))
    rewards[0, 0], rewards[-1, 1] = 0.05, 1.0
    return model_call(task, rng, (states, 2), estimate=estimate, rewards=rewards, **options)


def _river(task: Task, rng: Rng) -> Cases:
    for states, radius in ((3, 0.0), (4, 0.01), (6, 0.0), (6, 0.05)):
        yield [_river_call(task, rng, states, radius=radius, horizon=12)]


def _long_and_large(task: Task, rng: Rng) -> Cases:
    """Models on which the order of the values still changes after many steps.

    On a cycle it never settles, as long as the radius is too small to mix the values.
    """
    radius = task.usual_radius(76) / 60
    yield [_river_call(task, rng, 20, radius=radius, horizon=76, discount=0.95)]
    for states, horizon in ((17, 300), (70, 90)) if "horizon" in task.arguments else ():
        labels = rng.permutation(states)
        estimate, rewards = np.zeros((states, 1, states)), np.zeros((states, 1))
        estimate[labels, 0, np.roll(labels, -1)] = 1
        rewards[labels[:: states // 4][:4], 0] = 0.25, 0.5, 0.75, 1
        options: Call = {"radius": 2 * task.usual_radius(horizon) / horizon, "horizon": horizon}
        yield [model_call(task, rng, (states, 1), estimate=estimate, rewards=rewards, **options)]


def on_model(task: Task, rng: Rng, model: Model) -> Cases:
    estimate, rewards, horizon, _ = model
    if task.unit_rewards and not 0 <= rewards.min() <= rewards.max() <= 1:
        rewards = (rewards - rewards.min()) / (np.ptp(rewards) or 1)
    for radius in np.multiply(MODEL_RADII, min(1, task.usual_radius(horizon))):
        options: Call = {
            "estimate": estimate,
            "rewards": rewards,
            "horizon": horizon,
            "discount": 0.9,
        }
        yield [model_call(task, rng, rewards.shape, radius=radius, **options)]


def forks(task: Task, rng: Rng) -> Cases:
    """One uncertain move to a state that pays 1 for ever or to one that pays 0. The values span
    all that they can, so a bonus has no room to spare."""
    for horizon, mass, radius in product((2, 5, 20, 100), (0.0, 0.5), (2**-12, 0.25, 1.0)):
        estimate = np.array([[[0, mass, 1 - mass]], [[0, 1, 0]], [[0, 0, 1]]])
        yield [
            model_call(
                task,
                rng,
                (3, 1),
                estimate=estimate,
                radius=np.array([[radius], [0], [0]]),
                rewards=np.array([[0.0], [1.0], [0.0]]),
                horizon=horizon,
            )
        ]


def _renumbered(task: Task, rng: Rng) -> Cases:
    for _ in range(6):
        call = model_call(task, rng, (4, 2))
        states, actions = rng.permutation(4), [1, 0]
        moved = {name: x[states][:, actions] for name, x in call.items() if np.ndim(x)}
        yield [
            call,
            call | {name: x[..., states] if x.ndim == 3 else x for name, x in moved.items()},
        ]


def _rewards(task: Task, rng: Rng) -> Cases:
    maps = [(1.0, 0.0), (0.1, 0.9), (1e-9, 0.0)]
    if not task.unit_rewards:
        maps += [(1.0, -1.0), (10.0, -5.0), (1.0, 1000.0), (1.0, -1e6), (1e9, 0.0)]
    for scale, shift in maps * 2:
        shape = _shape(rng)
        yield [
            model_call(task, rng, shape, rewards=scale * rng.integers(0, 11, shape) / 10 + shift)
        ]


def _one_state(task: Task, rng: Rng) -> Cases:
    for actions in (1, 2, 3):
        for radius in (None, 0.0):
            yield [model_call(task, rng, (1, actions), radius=radius)]


def _many_states(task: Task, rng: Rng) -> Cases:
    finite = "horizon" in task.arguments
    for shape in ((3, 9), (9, 3), (20, 2), *(((70, 1), (260, 1)) if finite else ((40, 1),))):
        estimate = counts(rng, (*shape, shape[0]), 32) / 32
        rewards = rng.integers(0, 1025, shape) / 1024
        yield [
            model_call(
                task, rng, shape, estimate=estimate, rewards=rewards, horizon=2, discount=0.5
            )
        ]


def _repeated(task: Task, rng: Rng) -> Cases:
    """The same model again, then with one part changed at a time."""
    for states, alike in ((2, True), (2, True), (3, True), (2, False), (3, False), (4, False)):
        shape = (states, 1 if alike else 2)
        # With all rows alike one sweep converges, so a wrong first sweep is never put right.
        estimate = np.full((*shape, states), 1 / states) if alike else None
        first = model_call(task, rng, shape, estimate=estimate, radius=0.2 if alike else None)
        other = model_call(task, rng, shape)
        turned = first | {"rewards": first["rewards"][::-1].copy()}
        yield [
            first,
            first,
            turned,
            turned,
            turned | {"horizon": first["horizon"] - 1, "discount": 0.3},
            turned | {name: other[name] for name in task.confidence.fields},
        ]


FAMILIES: dict[str, Family] = {
    "plain": _plain,
    "ties": _ties,
    "zeros": _zeros,
    "radius-zero": _radius_among(0.0),
    "small-radius": _radius_among(1e-4, 1e-9),
    "large-radius": _radius_among(1.99, 2.0, 2.5, 1e9),
    "infinite-radius": _radius_among(np.inf),
    "rewards": _rewards,
    "one-state": _one_state,
    "river": _river,
    "horizons": _horizons,
    "renumbered": _renumbered,
    "repeated": _repeated,
    "breakpoint": _breakpoints,
    "many-states": _many_states,
    "long-and-large": _long_and_large,
}
