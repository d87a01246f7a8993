"""Check an exact-ucrl certificate: python checker.py FILE

This file stands alone, searches nothing, and uses no floating point. Where it rounds, it rounds
against the claim. Exit status: 0 proved, 1 a false proof, 2 a malformed or oversized file.

It has five parts: reading numbers; the problem; bounds by backward induction; the tree that bounds
UCRL from above; and the report. Whatever says `spend`, `cost` or `words` only limits the running
time, and no proof rests on it.

The extended value is V_H = 0, V_h(s) = max_a r(s, a) + opt p·V_{h+1}, where opt is the max or the
min over the set of (s, a). It is monotone in V_{h+1}, so bounds carry from each step to the one
before. One p in the set bounds opt from one side, and one dual number t from the other.
"""

import decimal
import functools
import hashlib
import json
import math
import re
import sys
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any, NamedTuple

FORMAT, VERSION = "exact-ucrl certificate", 2
ZERO = Fraction(0)
Bounds = tuple[Fraction, Fraction]
MAX_BYTES = 2**28
MAX_BITS = 6000  # of a number, and of the common denominator of a vector
MAX_WORK = 2 * 10**8  # products of short integers: about a minute
_RATIONAL = re.compile(r"(-?[0-9]{1,1800})(?:/([1-9][0-9]{0,1799}))?")  # within MAX_BITS


# 1. Reading numbers


class Malformed(ValueError):
    """The file is not a certificate, or is past a limit."""


class FalseProof(Exception):
    """The file is well formed, but a step of its proof does not follow."""


def need(condition: Any, place: str, expected: str) -> None:
    if not condition:
        raise Malformed(f"{place}: expected {expected}")


def fields(data: Any, place: str, *names: str) -> list[Any]:
    if type(data) is not dict or data.keys() != set(names):
        raise Malformed(f"{place}: expected an object with exactly the keys {', '.join(names)}")
    return [data[name] for name in names]


def listed(data: Any, place: str, length: int) -> list[Any]:
    need(type(data) is list and len(data) == length, place, f"a list of {length}")
    return data


@functools.lru_cache(maxsize=2**16)
def _parse(text: str) -> tuple[int, int] | None:
    match = _RATIONAL.fullmatch(text)
    return (int(match[1]), int(match[2] or 1)) if match else None


def ratio(text: Any, place: str) -> tuple[int, int]:
    if type(text) is str and (parsed := _parse(text)):
        return parsed
    raise Malformed(f'{place}: expected a rational such as "-3/7", of at most 1800 digits a side')


def digest(data: Any) -> str:
    text = json.dumps(data, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()


class Vector(NamedTuple):
    """Entry s is whole[s] / unit, and 0 where it is not listed."""

    whole: dict[int, int]
    unit: int

    def total(self) -> Fraction:
        return Fraction(sum(self.whole.values()), self.unit)

    def at(self, state: int) -> Fraction:
        return Fraction(self.whole.get(state, 0), self.unit)

    def times(self, sign: int) -> "Vector":
        return Vector({s: sign * x for s, x in self.whole.items()}, self.unit)

    def minus(self, other: "Vector") -> "Vector":
        unit = math.lcm(self.unit, other.unit)
        whole = {s: x * (unit // self.unit) for s, x in self.whole.items()}
        for s, x in other.whole.items():
            whole[s] = whole.get(s, 0) - x * (unit // other.unit)
        return Vector(whole, unit)

    def dot(self, v: "Vector") -> Fraction:
        return Fraction(sum([x * v.whole[s] for s, x in self.whole.items()]), self.unit * v.unit)

    def excess(self, v: "Vector", t: Fraction) -> Fraction:
        """Σ selfᵢ·max(vᵢ − t, 0)."""
        scaled, below = t.numerator * v.unit, t.denominator
        floor, mass, worth = scaled // below, 0, 0
        for s, x in self.whole.items():
            if v.whole[s] > floor:  # for a whole number, the same as vᵢ > t
                mass += x
                worth += x * v.whole[s]
        return Fraction(worth * below - mass * scaled, self.unit * v.unit * below)

    def words(self) -> int:
        return 1 + max([self.unit, *map(abs, self.whole.values())]).bit_length() // 512


def cost(v: Vector) -> int:
    """About how many products of short integers one use of a row takes."""
    return (len(v.whole) + 100) * v.words()


def vector(texts: dict[int, Any], place: str) -> Vector:
    ratios, unit = {s: ratio(text, place) for s, text in texts.items()}, 1
    for below in {below for _, below in ratios.values()}:
        unit = math.lcm(unit, below)
        need(unit.bit_length() <= MAX_BITS, place, "a shorter common denominator")
    return Vector({s: above * (unit // below) for s, (above, below) in ratios.items()}, unit)


def sparse(data: Any, place: str, names: dict[str, int]) -> Vector:
    need(type(data) is dict and data.keys() <= names.keys(), place, "an object keyed by states")
    return vector({names[name]: text for name, text in data.items()}, place)


class Budget:
    """Refuses arithmetic before it is done: a short file can ask for any amount."""

    spent = 0

    def spend(self, work: int) -> None:
        self.spent += work
        need(self.spent <= MAX_WORK, "size", f"at most {MAX_WORK:,} operations in all")


def to_grid(values: Iterable[Fraction], grid: int, sign: int) -> Vector:
    """Rounded to multiples of 1/grid: up if sign is 1, and down if it is −1."""
    whole = (-sign * (-sign * v.numerator * grid // v.denominator) for v in values)
    return Vector(dict(enumerate(whole)), grid)


# 2. The problem


class Ball:
    """The distributions p = base + change with ‖change‖₁ ≤ radius."""

    keys = ("estimate", "radius")

    def __init__(self, estimate: Any, radius: Any, place: str, names: dict[str, int]) -> None:
        self.base, self.radius = sparse(estimate, place, names), Fraction(*ratio(radius, place))
        self.movable, self.weights = min(self.radius / 2, Fraction(1)), self.base
        valid = self.base.total() == 1 and min(self.base.whole.values()) >= 0 and self.radius >= 0
        need(valid, place, "a distribution as the estimate, and a radius of at least 0")

    def contains(self, change: Vector) -> bool:
        (mass, total), (moves, unit) = self.base, change
        return (
            sum(moves.values()) == 0
            and sum(map(abs, moves.values())) <= math.floor(self.radius * unit)
            and all([mass.get(s, 0) * unit + x * total >= 0 for s, x in moves.items()])
        )

    def bound(self, v: Vector, top: Fraction, t: Fraction) -> Fraction:
        """p·v ≤ t + p·(v − t)⁺, and at most radius/2 of mass moves, to a value of at most `top`."""
        return t + self.base.excess(v, t) + self.movable * max(top - t, ZERO)


class Box:
    """The distributions p = base + change with 0 ≤ change ≤ weights: lower ≤ p ≤ upper."""

    keys = ("lower", "upper")

    def __init__(self, lower: Any, upper: Any, place: str, names: dict[str, int]) -> None:
        self.base, high = sparse(lower, place, names), sparse(upper, place, names)
        self.weights, self.movable = high.minus(self.base), 1 - self.base.total()
        ordered = min([0, *self.base.whole.values(), *self.weights.whole.values()]) == 0
        need(ordered, place, "0 ≤ lower ≤ upper")
        need(0 <= self.movable <= self.weights.total(), place, "Σ lower ≤ 1 ≤ Σ upper")

    def contains(self, change: Vector) -> bool:
        (room, total), (moves, unit) = self.weights, change
        inside = all([0 <= x * total <= room.get(s, 0) * unit for s, x in moves.items()])
        return inside and change.total() == self.movable

    def bound(self, v: Vector, top: Fraction, t: Fraction) -> Fraction:
        """change·v = t·Σ change + change·(v − t), and no change is wider than its interval."""
        return self.base.dot(v) + t * self.movable + self.weights.excess(v, t)


SETS: dict[str, Any] = {"l1": Ball, "interval": Box}


class Statement:
    """What a proof is about. `sets[h]` and `rewards[h]` have an entry for each of `pairs`.

    A staged problem lists rows for each step. Any other has one list, which all steps share.
    """

    def __init__(self, data: Any, budget: Budget | None = None) -> None:
        self.spend = (budget or Budget()).spend
        self.staged = type(data) is dict and "stages" in data
        keys = "set", "sense", "horizon", "start", "available", "stages" if self.staged else "rows"
        self.kind, self.sense, self.horizon, start, available, rows = fields(data, "problem", *keys)
        need(self.kind in list(SETS), "set", " or ".join(SETS))
        need(self.sense in ("max", "min"), "sense", "max or min")
        need(type(self.horizon) is int and self.horizon > 0, "horizon", "a positive integer")
        need(type(available) is list and available, "available", "a list for each state")
        for s, actions in enumerate(available):
            valid = type(actions) is list and all(type(a) is int and a >= 0 for a in actions)
            need(valid and actions, f"available[{s}]", "a list of one or more actions")
            need(actions == sorted(set(actions)), f"available[{s}]", "ascending actions")
        self.states, self.sign = len(available), 1 if self.sense == "max" else -1
        self.names = {str(s): s for s in range(self.states)}
        self.zero = Vector(dict.fromkeys(range(self.states), 0), 1)
        self.start = self.distribution(start, "start")
        self.pairs = [(s, a) for s, actions in enumerate(available) for a in actions]
        Budget().spend(100 * self.horizon * len(self.pairs))  # before the rows are copied H times
        self.sets: list[list[Any]] = []
        self.rewards: list[tuple[Fraction, ...]] = []
        for place, stage in self.stages(rows, keys[-1]):
            read = [self.row(i, row, place) for i, row in enumerate(stage)]
            self.sets.append([row for row, _ in read])
            self.rewards += zip(*(rewards for _, rewards in read), strict=True)
        self.work = self.each_step([sum(cost(row.weights) for row in sets) for sets in self.sets])
        self.sets = self.each_step(self.sets)

    def stages(self, data: Any, place: str) -> list[tuple[str, list[Any]]]:
        """The lists that have an item for each pair, with their places: H if staged, or one."""
        found = [(place, data)]
        if self.staged:
            found = [(f"{place}[{h}]", d) for h, d in enumerate(listed(data, place, self.horizon))]
        return [(at, listed(stage, at, len(self.pairs))) for at, stage in found]

    def each_step(self, stages: list[Any]) -> list[Any]:
        return stages if self.staged else stages * self.horizon

    def row(self, i: int, data: Any, place: str) -> tuple[Any, list[Fraction]]:
        """A row's set, and its reward at each step that it serves."""
        place, kind, steps = f"{place}[{i}]", SETS[self.kind], 1 if self.staged else self.horizon
        s, a, reward, *numbers = fields(data, place, "state", "action", "reward", *kind.keys)
        need(repr((s, a)) == repr(self.pairs[i]), place, f"the row of pair {self.pairs[i]}")
        if type(reward) is list:
            rewards = [Fraction(*ratio(text, place)) for text in listed(reward, place, steps)]
        else:
            rewards = [Fraction(*ratio(reward, place))] * steps
        return kind(*numbers, place, self.names), rewards

    def distribution(self, data: Any, place: str) -> Vector:
        p = sparse(data, place, self.names)
        need(p.total() == 1 and min(p.whole.values()) >= 0, place, "a distribution")
        return p

    def values(self, data: Any, place: str) -> Vector:
        return vector(dict(enumerate(listed(data, place, self.states))), place)

    def member(self, h: int, i: int, data: Any, place: str) -> Vector:
        """A change that is known to keep row i in its set."""
        change = sparse(data, place, self.names)
        if not self.sets[h][i].contains(change):
            raise FalseProof(f"{place}: not a distribution in the set of pair {self.pairs[i]}")
        return change

    def best(self, h: int, worths: Iterable[Fraction]) -> list[Fraction]:
        """max_a r(s, a) + worths(s, a), for each state."""
        best: dict[int, Fraction] = {}
        for (s, _), reward, worth in zip(self.pairs, self.rewards[h], worths, strict=True):
            best[s] = max(best[s], reward + worth) if s in best else reward + worth
        return list(best.values())

    def backup(
        self, h: int, lower: Vector, upper: Vector, duals: list[Fraction], changes: list[Vector]
    ) -> tuple[list[Fraction], list[Fraction]]:
        """Bounds on V_h from those on V_{h+1}. A minimum is bounded as −max p·(−v)."""
        inner, outer = (lower, upper) if self.sign == 1 else (upper, lower.times(-1))
        top = Fraction(max(outer.whole.values()), outer.unit)
        rows = list(zip(self.sets[h], duals, changes, strict=True))
        reached = self.best(h, [row.base.dot(inner) + change.dot(inner) for row, _, change in rows])
        if self.sign == 1:
            return reached, self.best(h, [row.bound(outer, top, t) for row, t, _ in rows])
        return self.best(h, [-row.bound(outer, top, -t) for row, t, _ in rows]), reached

    def follow(
        self, h: int, policy: Any, model: dict[Any, tuple[int, Vector]], v: Vector
    ) -> list[Fraction]:
        """r + p·v of one action in each state. `model` maps a pair to its row and its change."""
        rows, rewards, sets = [model[p] for p in enumerate(policy)], self.rewards[h], self.sets[h]
        return [rewards[i] + sets[i].base.dot(v) + change.dot(v) for i, change in rows]

    def mean(self, value: Callable[[int], Fraction]) -> Fraction:
        """The mean of a value over the start states."""
        return sum((self.start.at(s) * value(s) for s in self.start.whole), ZERO)

    @functools.cached_property
    def grid(self) -> int:
        """Values that this file computes are multiples of 1/grid: 2⁻¹²⁸ of the largest reward."""
        size = max(max(map(abs, rewards)) for rewards in self.rewards) or 1
        return 1 << (128 + int(1 / size).bit_length())

    def words(self) -> int:
        return 1 + self.grid.bit_length() // 512


# 3. Bounds by backward induction


def compare(claims: Vector, shown: list[Fraction], sign: int, place: str) -> None:
    for s, value in enumerate(shown):
        if sign * (claims.whole[s] * value.denominator - value.numerator * claims.unit) < 0:
            claim, found = rounded(claims.at(s), -sign, 25), rounded(value, sign, 25)
            raise FalseProof(f"{place}[{s}] claims {claim}, but its step shows only {found}")


def check_steps(problem: Statement, data: Any) -> list[list[Vector]]:
    """A lower and an upper bound on the extended values, at each step."""
    steps = listed(data, "steps", problem.horizon)
    steps = [fields(step, f"steps[{h}]", "lower", "upper", "rows") for h, step in enumerate(steps)]
    bounds = [[problem.values(v, f"steps[{h}]") for v in step[:2]] for h, step in enumerate(steps)]
    for work, (low, high) in zip(problem.work, bounds, strict=True):
        problem.spend(work * (low.words() + high.words()))
    bounds.append([problem.zero, problem.zero])
    for h in reversed(range(problem.horizon)):
        duals, changes = [], []
        for i, row in enumerate(listed(steps[h][2], f"steps[{h}].rows", len(problem.pairs))):
            place = f"steps[{h}].rows[{i}]"
            dual, change = fields(row, place, "dual", "change")
            duals.append(Fraction(*ratio(dual, place)))
            changes.append(problem.member(h, i, change, place))
        lower, upper = problem.backup(h, bounds[h + 1][0], bounds[h + 1][1], duals, changes)
        compare(bounds[h][0], lower, -1, f"steps[{h}].lower")
        compare(bounds[h][1], upper, 1, f"steps[{h}].upper")
    return bounds[:-1]


def check_stationary(problem: Statement, data: Any, place: str) -> Vector:
    """Lower bounds at step 0 on the value of one policy under one model of the set."""
    changes, policy, lower = fields(data, place, "model", "policy", "lower")
    lower = [problem.values(v, f"{place}.lower") for v in listed(lower, place, problem.horizon)]
    model = {
        problem.pairs[i]: (i, problem.member(0, i, change, f"{place}.model[{i}]"))
        for i, change in enumerate(listed(changes, f"{place}.model", len(problem.pairs)))
    }
    dearest = [0] * problem.states
    for (s, _), (i, change) in model.items():
        dearest[s] = max(dearest[s], cost(problem.sets[0][i].weights), cost(change))
    problem.spend(sum(dearest) * sum(v.words() for v in lower))
    for h, actions in enumerate(listed(policy, f"{place}.policy", problem.horizon)):
        at = f"{place}.policy[{h}]"
        pairs = enumerate(listed(actions, at, problem.states))
        need(all(type(a) is int and (s, a) in model for s, a in pairs), at, "available actions")
        after = lower[h + 1] if h + 1 < problem.horizon else problem.zero
        compare(lower[h], problem.follow(h, actions, model, after), -1, f"{place}.lower[{h}]")
    return lower[0]


def enclose(problem: Statement, step: Callable[[int, Vector], list[Fraction]]) -> Bounds:
    """Bounds at the start on v_0, where v_h = step(h, v_{h+1}) is monotone in v_{h+1}.

    Each step is run once, on lower bounds. Adding c ≥ 0 to all of v_{h+1} adds at most c to v_h,
    so the H roundings lose at most H/grid in all.
    """
    v = problem.zero
    for h in reversed(range(problem.horizon)):
        v = to_grid(step(h, v), problem.grid, -1)
    lower = problem.start.dot(v)
    return lower, lower + Fraction(problem.horizon, problem.grid)


def true_model(problem: Statement, data: Any) -> tuple[list[list[Vector]], bool]:
    """The true model's rows at each step, and whether every one of them lies in its set."""
    stages = problem.stages(data, "truth.model")
    model = [[problem.distribution(p, at) for p in stage] for at, stage in stages]
    covered = all(
        row.contains(p.minus(row.base))
        for h, stage in enumerate(model)
        for row, p in zip(problem.sets[h], stage, strict=True)
    )
    return problem.each_step(model), covered


def check_truth(problem: Statement, data: Any) -> tuple[Fraction, Fraction, bool, str]:
    """Bounds on v* of the true model, whether that model is in the set, and its digest."""
    rows, claim = fields(data, "truth", "model", "covered")
    need(type(claim) is bool, "truth.covered", "true or false")
    model, covered = true_model(problem, rows)
    if covered != claim:
        place = "not in the set" if claim else "in the set"
        raise FalseProof(f"truth.covered: the true model is {place}")
    for stage in model:
        problem.spend(sum(map(cost, stage)) * problem.words())
    bounds = enclose(problem, lambda h, v: problem.best(h, [p.dot(v) for p in model[h]]))
    return *bounds, covered, digest(rows)


def check_ucbvi(problem: Statement, data: Any) -> tuple[Fraction, Fraction, tuple[Fraction, ...]]:
    """Bounds on UCBVI's value: Q_h = min(r + (high − low)·H·β + p̂·v_{h+1}, H·high − h·low)."""
    low, high = (Fraction(*ratio(end, "reward_range")) for end in listed(data, "reward_range", 2))
    need(problem.kind == "l1" and problem.sign == 1, "reward_range", "null, unless l1 and max")
    problem.spend(sum(problem.work) * problem.words())
    horizon, per_radius = problem.horizon, (high - low) * problem.horizon
    for h in range(horizon):
        best = problem.best(h, [ZERO] * len(problem.pairs))
        inside = low <= min(best) and max(best) <= high
        need(inside, "reward_range", "each state's best reward in it")

    def step(h: int, v: Vector) -> list[Fraction]:
        worths = [per_radius * row.radius + row.base.dot(v) for row in problem.sets[h]]
        return [min(q, horizon * high - h * low) for q in problem.best(h, worths)]

    return *enclose(problem, step), (low, high)


# 4. The tree
#
# A node is a box low ≤ P ≤ high around each row, and the actions allowed at each step. Take any
# model and policy of the node, with d[h, s] its probability of being in s at step h. For any V with
# V[H] = 0 that is at least r + p·V[h+1] for every allowed action and every p of its row, it earns
#
#     V[0, start] − Σₕ Σₛ d[h, s]·(V[h, s] − r − P·V[h+1]),   and no term of the sum is negative.
#
# So some of the terms, at a lower bound on d, give a limit on what the node earns. A part of the
# node may be cut off if it would lose, beyond that, all that the limit has over the claim.
# Bounds on probabilities are whole numbers of 1/ONE here, and values of 1/grid.

ONE = 2**52


class Region:
    """The distributions p with low ≤ p ≤ high and Σ (p − centre)⁺ ≤ movable.

    Each is `base`, the centre clipped to the box, with at most `add` added and `remove` removed.
    """

    def __init__(self, centre: list[int], movable: int, low: list[int], high: list[int]) -> None:
        self.centre, self.movable, self.low, self.high = centre, movable, low, high
        self.base = [min(max(c, x), y) for c, x, y in zip(centre, low, high, strict=True)]
        self.add = movable - sum([x - c for c, x in zip(centre, low, strict=True) if x > c])
        self.remove = self.add + sum(self.base) - ONE
        widths = [y - x for x, y in zip(low, high, strict=True)]
        self.empty = min(self.add, self.remove, ONE - sum(low), sum(high) - ONE, *widths) < 0

    def split(self, j: int, point: int) -> tuple["Region", "Region"]:
        """The parts with pⱼ ≤ point and with pⱼ ≥ point."""
        low, high = self.low.copy(), self.high.copy()
        low[j], high[j] = max(low[j], point), min(high[j], point)
        ball = self.centre, self.movable
        return Region(*ball, self.low, high), Region(*ball, low, self.high)

    def tightened(self) -> "Region":
        """The same distributions, in a box that has only what the ball and the sum 1 allow."""
        free, excess = ONE - sum(self.low), sum(self.high) - ONE
        sides = list(zip(self.base, self.low, self.high, strict=True))
        low = [max(x, b - self.remove, y - excess) for b, x, y in sides]
        high = [min(y, b + self.add, x + free) for b, x, y in sides]
        return Region(self.centre, self.movable, low, high)

    def most(self, g: list[int]) -> int:
        """A bound above p·g. It holds for any prices up ≥ down, of mass added and mass removed.

        Σ added − Σ removed is add − remove, so the mass at those prices is worth at most
        up·add − down·remove. Beyond its price, a state gains at most all of its room.
        """
        base, low, high = self.base, self.low, self.high
        rising = sorted(range(len(g)), key=g.__getitem__)
        up = g[_reaching(rising[::-1], base, high, self.add)]
        down = g[_reaching(rising, low, base, self.remove)]
        if up <= down:
            up = down = g[_reaching(rising[::-1], low, high, ONE - sum(low))]
        total = up * self.add - down * self.remove
        for worth, b, x, y in zip(g, base, low, high, strict=True):
            total += b * worth + (y - b) * max(worth - up, 0) + (b - x) * max(down - worth, 0)
        return total


def _reaching(order: list[int], low: list[int], high: list[int], mass: int) -> int:
    """Where the widths add up to `mass`. This picks good prices; no proof rests on it."""
    for j in order:
        mass -= high[j] - low[j]
        if mass <= 0:
            break
    return j


class Node(NamedTuple):
    regions: list[Region]  # one for each row
    dropped: frozenset[tuple[int, int]]  # (step, row) of the actions that are not allowed


class Limit:
    """`value` bounds what a node earns from the start, in units of 1/(ONE²·grid)."""

    def __init__(self, problem: Statement, rewards: list[Any], node: Node, start: int) -> None:
        horizon, states, regions = problem.horizon, range(problem.states), node.regions
        allowed: list[list[list[int]]] = [[[] for _ in states] for _ in range(horizon)]
        for i, (s, _) in enumerate(problem.pairs):
            for h in range(horizon):
                if (h, i) not in node.dropped:
                    allowed[h][s].append(i)

        # V and Q, backward and rounded up.
        self.v = [[0] * problem.states for _ in range(horizon + 1)]
        self.q: dict[tuple[int, int], int] = {}
        for h in reversed(range(horizon)):
            for s, rows in enumerate(allowed[h]):
                for i in rows:
                    self.q[h, i] = rewards[h][i] - (-regions[i].most(self.v[h + 1]) // ONE)
                self.v[h][s] = max(self.q[h, i] for i in rows)

        # Bounds on d, forward: d[h+1, j] = Σₛ d[h, s]·P[s, a, j], and d[h] is a distribution.
        low = high = [ONE * (s == start) for s in states]
        self.reach = [low]
        for h in range(horizon - 1):
            here, boxes = Region(low, ONE, low, high), [[regions[i] for i in r] for r in allowed[h]]
            least = [[-min([row.low[j] for row in rows]) for rows in boxes] for j in states]
            most = [[max([row.high[j] for row in rows]) for rows in boxes] for j in states]
            low = [max(0, -here.most(column) // ONE) for column in least]
            high = [-(-here.most(column) // ONE) for column in most]
            self.reach.append(low)

        # A row serves all steps at which its action is the only one: their terms add up to
        # Σ d·(V − r) − p·g, with g = Σ d·V[h+1].
        self.value = self.v[0][start] * ONE**2
        self.g = [[0] * problem.states for _ in regions]
        for h in range(horizon - 1):
            for s, (i, *others) in enumerate(allowed[h]):
                if not others and (d := self.reach[h][s]):
                    self.value -= d * (self.v[h][s] - rewards[h][i]) * ONE
                    self.g[i] = [x + d * v for x, v in zip(self.g[i], self.v[h + 1], strict=True)]
        self.tops = [region.most(g) for region, g in zip(regions, self.g, strict=True)]
        self.value += sum(self.tops)


def indices(data: Any, place: str, *counts: int) -> list[int]:
    """Whole numbers, each at least 0 and below its count."""
    numbers = listed(data, place, len(counts))
    valid = all(type(x) is int and 0 <= x < n for x, n in zip(numbers, counts, strict=True))
    need(valid, place, f"whole numbers below {', '.join(map(str, counts))}")
    return data


class Replay:
    """Shows that no model and policy earn more than `claim` from one start state."""

    def __init__(self, problem: Statement, data: Any, place: str) -> None:
        start, claim, floor, self.nodes = fields(data, place, "start", "upper", "floor", "nodes")
        self.problem, self.place = problem, place
        [self.start] = indices([start], f"{place}.start", problem.states)
        self.claim = Fraction(*ratio(claim, f"{place}.upper"))
        self.cutoff = math.floor(self.claim * problem.grid) * ONE**2
        self.sides = len(problem.pairs), problem.states, ONE + 1
        self.node_cost, self.cut_cost = tree_costs(problem)
        problem.spend(self.node_cost)
        floor = Fraction(*ratio(floor, f"{place}.floor"))  # raising a reward lowers no value
        raised = ([max(reward, floor) for reward in rewards] for rewards in problem.rewards)
        self.rewards = [to_grid(rewards, problem.grid, 1).whole for rewards in raised]
        size = max(abs(x) for rewards in self.rewards for x in rewards.values())
        self.words = 1 + size.bit_length() // 512

    def limit(self, node: Node) -> Limit | None:
        """None if the node is settled: it is empty, or earns no more than the claim."""
        if any(region.empty for region in node.regions):
            return None
        self.problem.spend(self.node_cost * self.words)
        node.regions[:] = [region.tightened() for region in node.regions]
        limit = Limit(self.problem, self.rewards, node, self.start)
        return limit if limit.value > self.cutoff else None

    def cut(self, node: Node, limit: Limit, data: Any, place: str) -> Node:
        """What is left of the node after one round. Each cut must lose the whole slack."""
        actions, lows, highs = parts = fields(data, place, "actions", "low", "high")
        need(all(type(part) is list for part in parts), place, "three lists")
        self.problem.spend(sum(map(len, parts)) * self.cut_cost * self.words)
        slack, regions, dropped = limit.value - self.cutoff, list(node.regions), set(node.dropped)
        for action in actions:
            h, i = indices(action, place, self.problem.horizon, len(regions))
            s = self.problem.pairs[i][0]
            shortfall = limit.v[h][s] - limit.q.get((h, i), limit.v[h][s])
            if limit.reach[h][s] * shortfall * ONE < slack:
                raise FalseProof(f"{place}: row {i} at step {h} may be part of a better policy")
            dropped.add((h, i))
        for name, sides, kept in (("low", lows, 1), ("high", highs, 0)):
            for side in sides:
                i, j, point = indices(side, place, *self.sides)
                halves = regions[i].split(j, point)
                regions[i], lost = halves[kept], halves[1 - kept]
                if not lost.empty and limit.tops[i] - lost.most(limit.g[i]) < slack:
                    raise FalseProof(f"{place}: the {name} side {side} may cut off a better model")
        return Node(regions, frozenset(dropped))

    def run(self) -> Fraction:
        """Walk the nodes, each listed before its two halves. Returns the claim."""
        states, regions = range(self.problem.states), []
        # A ball is Σ (p − p̂)⁺ ≤ β/2. Rounding p̂ and β/2 up only widens it.
        for ball in self.problem.sets[0]:
            centre = [math.ceil(ball.base.at(s) * ONE) for s in states]
            box = [0 for _ in states], [ONE for _ in states]
            regions.append(Region(centre, math.ceil(ball.movable * ONE), *box))
        waiting: list[Node | None] = [Node(regions, frozenset())]  # None is within a settled node
        need(type(self.nodes) is list, f"{self.place}.nodes", "a list")
        for k, data in enumerate(self.nodes):
            place = f"{self.place}.nodes[{k}]"
            rounds, split = fields(data, place, "rounds", "split")
            need(waiting and type(rounds) is list, place, "a list of rounds, in a half of a split")
            node = waiting.pop()
            limit = node and self.limit(node)
            for n, cuts in enumerate(rounds):
                if node and limit:
                    node = self.cut(node, limit, cuts, f"{place}.rounds[{n}]")
                    limit = self.limit(node)
            if split is None and limit:
                shown = rounded(Fraction(limit.value, ONE**2 * self.problem.grid), 1)
                raise FalseProof(f"{place} may earn {shown}, above {rounded(self.claim, -1)}")
            if split is not None:
                i, j, point = indices(split, place, *self.sides)
                if not (node and limit):
                    waiting += [None, None]
                    continue
                for half in reversed(node.regions[i].split(j, point)):
                    rows = [*node.regions[:i], half, *node.regions[i + 1 :]]
                    waiting.append(Node(rows, node.dropped))
        need(not waiting, f"{self.place}.nodes", "a node for each half of each split")
        return self.claim


def tree_costs(problem: Statement) -> tuple[int, int]:
    """The work of bounding a node, and of checking one cut."""
    states, rows, horizon = problem.states, len(problem.pairs), problem.horizon
    return (horizon * (rows + 2 * states) + 3 * rows) * (10 + 3 * states), 40 + 10 * states


# 5. The report


class Proved(NamedTuple):
    """What one proof establishes at the start. A bound that the file does not prove is None."""

    lower: Fraction  # ≤ the extended value
    upper: Fraction  # ≥ the extended value
    stationary: Fraction | None  # ≤ UCRL's value
    widest: Fraction  # upper − lower, over all steps and states
    kind: str
    sense: str
    states: int
    rows: int
    horizon: int
    start: dict[int, Fraction]
    digest: str  # SHA-256 of the problem, as JSON with sorted keys and no spaces
    staged: bool = False
    stationary_upper: Fraction | None = None  # ≥ UCRL's value
    optimal_lower: Fraction | None = None  # ≤ v*
    optimal: Fraction | None = None  # ≥ v*, and above `optimal_lower` by rounding alone
    covered: bool | None = None  # whether the true model is in the set
    truth_digest: str | None = None  # SHA-256 of the true model
    ucbvi: Fraction | None = None  # ≤ UCBVI's value
    ucbvi_upper: Fraction | None = None  # ≥ UCBVI's value, and above `ucbvi` by rounding alone
    reward_range: tuple[Fraction, ...] | None = None  # UCBVI's
    rewards_digest: str | None = None  # SHA-256 of each state's actions and each step's rewards

    def __repr__(self) -> str:
        extended = f"[{rounded(self.lower, -1, 10)}, {rounded(self.upper, 1, 10)}]"
        return f"Proved({chain(self)}; extended in {extended}; digest {self.digest[:12]})"

    def __str__(self) -> str:
        return "\n".join(describe(self))


def rewards_digest(problem: Statement) -> str:
    steps = problem.rewards if len(set(problem.rewards)) > 1 else problem.rewards[:1]
    return digest([problem.pairs, [list(map(str, rewards)) for rewards in steps]])


def check_proof(data: Any, version: int = VERSION, budget: Budget | None = None) -> Proved:
    keys = ["problem", "steps", "stationary", "trees", "truth", "reward_range"]
    stated, steps, witnesses, *newer = fields(data, "proof", *(keys if version > 1 else keys[:3]))
    trees, truth, reward_range = newer or ([], None, None)
    problem = Statement(stated, budget)
    searched = problem.sign == 1 and not problem.staged
    need(type(witnesses) is list and type(trees) is list, "stationary and trees", "lists")
    need(searched or not witnesses, "stationary", "an empty list if staged, or the sense is min")
    need(not trees or (witnesses and problem.kind == "l1"), "trees", "an l1 set and a stationary")

    bounds = check_steps(problem, steps)
    lower, upper = map(problem.start.dot, bounds[0])
    widest = max(high.at(s) - low.at(s) for low, high in bounds for s in range(problem.states))

    ucrl_lower = ucrl_upper = None
    if problem.staged and problem.sign == 1:  # one model of a staged set has rows for each step
        ucrl_lower, ucrl_upper = lower, upper
    if witnesses:  # each start state may take its own model
        found = [check_stationary(problem, w, f"stationary[{k}]") for k, w in enumerate(witnesses)]
        ucrl_lower = problem.mean(lambda s: max(v.at(s) for v in found))
    if witnesses and version > 1:
        most = [bounds[0][1].at(s) for s in range(problem.states)]
        for k, tree in enumerate(trees):
            replay = Replay(problem, tree, f"trees[{k}]")
            most[replay.start] = min(most[replay.start], replay.run())
        ucrl_upper = problem.mean(most.__getitem__)

    optimal = (None, None, None, None) if truth is None else check_truth(problem, truth)
    ucbvi = (None, None, None) if reward_range is None else check_ucbvi(problem, reward_range)
    start = {s: problem.start.at(s) for s, weight in problem.start.whole.items() if weight}
    sizes = problem.states, len(problem.pairs), problem.horizon
    about = problem.kind, problem.sense, *sizes, start, digest(stated), problem.staged
    proved = Proved(lower, upper, ucrl_lower, widest, *about, ucrl_upper, *optimal, *ucbvi)
    return proved._replace(rewards_digest=rewards_digest(problem))


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    data = dict(pairs)
    need(len(data) == len(pairs), "JSON", "each key once in an object")
    return data


def check(path: Any) -> list[Proved]:
    """What each proof in the file establishes. Raises FalseProof or Malformed."""
    try:
        with open(path, "rb") as file:
            text = file.read(MAX_BYTES + 1)
        need(len(text) <= MAX_BYTES, "size", f"a file of at most {MAX_BYTES >> 20} MiB")
        data = json.loads(text, object_pairs_hook=_object)
    except OSError as error:
        raise Malformed(f"cannot read it: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise Malformed(f"not a certificate: {error}") from None
    need(type(data) is dict and data.get("format") == FORMAT, "format", repr(FORMAT))
    need(repr(data.get("version")) in ("1", "2"), "version", "1 or 2, the ones known here")
    proofs = fields(data, "certificate", "format", "version", "proofs")[2]
    need(type(proofs) is list and proofs, "proofs", "a list of one or more")
    proved, budget = [], Budget()
    for k, proof in enumerate(proofs):
        try:
            proved.append(check_proof(proof, data["version"], budget))
        except (Malformed, FalseProof) as error:
            raise type(error)(f"proofs[{k}]: {error}") from None
    return proved


def rounded(number: Fraction, sign: int, digits: int = 17) -> str:
    """A decimal at or above the number if sign is 1, and at or below it if sign is −1."""
    context = decimal.Context(digits, decimal.ROUND_CEILING if sign == 1 else decimal.ROUND_FLOOR)
    return f"{context.divide(number.numerator, number.denominator):g}"


def chain(proved: Proved) -> str:
    """The chain with the signs that are proved. A strict sign is shown by the bounds themselves.

    A <= needs no more: a true model in the set is one of UCRL's, one model may serve every step,
    and the bonus covers any change within the radius.
    """
    text, least, most = "extended", proved.lower, proved.upper
    if proved.stationary is not None:
        least = proved.stationary
        most = most if proved.stationary_upper is None else proved.stationary_upper
        text = f"UCRL {'=' if proved.staged else '<' if most < proved.lower else '<='} {text}"
    if proved.optimal is not None and proved.optimal_lower is not None:
        at_most = "<=" if proved.sense == "max" else ">="
        sign = "<" if proved.optimal < least else ">" if proved.optimal_lower > most else None
        text = f"v* {sign or (at_most if proved.covered else '?')} {text}"
    if proved.ucbvi is not None:
        text += f" {'<' if proved.upper < proved.ucbvi else '<='} UCBVI"
    return text


def describe(proved: Proved) -> list[str]:
    states = list(proved.start)
    sets = f"staged {proved.kind} sets" if proved.staged else f"{proved.kind} sets"
    start = f"state {states[0]}" if len(states) == 1 else f"a mean over {len(states)} start states"
    ucrl_upper = proved.upper if proved.stationary_upper is None else proved.stationary_upper
    lines = [
        f"Proved, for {sets} in sense {proved.sense}, with {proved.states} states, "
        f"{proved.rows} rows and horizon {proved.horizon}, at step 0 for {start}:"
    ]
    if chain(proved) != "extended":
        lines += [f"  {chain(proved)}"]
    for low, name, high in (
        (proved.optimal_lower, "v*", proved.optimal),
        (proved.stationary, "UCRL's value", ucrl_upper),
        (proved.lower, "extended value", proved.upper),
        (proved.ucbvi, "UCBVI's value", proved.ucbvi_upper),
    ):
        if low is not None and high is not None:
            lines += [f"  {rounded(low, -1):>20} <= {name:^14} <= {rounded(high, 1)}"]
    if proved.covered is not None:
        lines += [f"  The true model is {'in' if proved.covered else 'NOT in'} the set."]
    if proved.stationary is not None and not proved.staged:
        models = "one model" if len(states) == 1 else "a model of its own for each start state"
        source = "is the extended value's" if ucrl_upper == proved.upper else "comes from a tree"
        width = rounded(ucrl_upper - proved.stationary, 1, 2)
        lines += [f"  UCRL plans in {models}. Its bounds are within {width}; the upper {source}."]
    if proved.reward_range:  # the file's own choice, which no digest binds
        ends = rounded(proved.reward_range[0], -1), rounded(proved.reward_range[1], 1)
        lines += [f"  UCBVI's bonus and clip are those for rewards in [{', '.join(ends)}]."]
    width = rounded(proved.widest, 1, 2)
    lines += [f"  The extended values are bounded within {width} at every step and state."]
    lines += [f"  SHA-256 of the problem as the file states it: {proved.digest}"]
    if proved.truth_digest:
        lines += [f"  SHA-256 of the true model: {proved.truth_digest}"]
    return lines


def main(arguments: list[str]) -> int:
    try:
        need(len(arguments) == 1, "usage", "one argument, the certificate")
        print(*check(arguments[0]), sep="\n\n")
    except FalseProof as error:
        print(f"NOT proved: {error}")
        return 1
    except Malformed as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
