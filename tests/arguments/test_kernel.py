"""Each rule proves something true, and refuses the classic way to misuse it."""

import itertools
import math
import random
from fractions import Fraction

import pytest

from exact_ucrl.arguments.kernel import Argument
from exact_ucrl.arguments.terms import for_all, implies, maximum, minimum, sum_over, where
from exact_ucrl.arguments.values import Values
from exact_ucrl.core.errors import InputError


class Numbers:
    """n numbers in [0, 1]."""

    def __init__(self):
        self.proof = Argument()
        self.n = self.proof.constant("n", whole=True, least=1)
        self.i, self.j = (self.proof.index(name, 1, self.n) for name in "ij")
        self.x = self.proof.constant("x", self.i, least=0, most=1)
        self.proof.witness(n=3, x=lambda i: Fraction(1, i))


class Coins:
    """n flips of each of m coins."""

    def __init__(self):
        proof = self.proof = Argument()
        self.n, self.m = (proof.constant(name, whole=True, least=1) for name in "nm")
        self.delta = proof.constant("delta", above=0, below=1)
        i, c = self.i, self.c = proof.index("i", 1, self.n), proof.index("c", 1, self.m)
        side = self.side = proof.index("side", 0, 1)
        p = proof.constant("p", c, least=0, most=1)
        self.flip = proof.random("flip", c, i, known=i + 1, whole=True)
        self.pick = proof.random("pick", whole=True, least=1, most=self.m)
        self.draw = proof.draw("fair", self.flip(c, i), where(side == 1, p(c), 1 - p(c)), side, i)
        proof.witness(n=2, m=2, delta=0.5, p=0.5, flip=1, pick=1)

    def azuma(self, payoff=None, *reasons, name="azuma", **changes):
        noise = self.proof.noise(
            f"{name} noise", self.draw, self.side if payoff is None else payoff
        )
        options = {"low": 0, "high": 1, "squares": self.n, "failure": self.delta / self.m}
        return self.proof.azuma(name, noise, *reasons, **options | changes)


@pytest.fixture
def numbers():
    return Numbers()


@pytest.fixture
def coins():
    return Coins()


def test_a_line_uses_only_the_lines_that_it_names(numbers):
    proof, i, x = numbers.proof, numbers.i, numbers.x
    small = proof.premise("small", x(i) * i <= 1)
    proof.derive("named", implies(i >= 2, x(i) <= 0.5), small)
    assert proof.status == "holds"
    proof.derive("unnamed", implies(i >= 2, x(i) <= 0.5))
    assert (proof.status, proof.failed_at, bool(proof)) == ("unrefuted", "unnamed", False)
    assert "x(i) = " in proof.reason
    assert "unrefuted at unnamed" in str(proof)


def test_a_line_that_cites_a_failed_one_is_not_proved(numbers):
    proof, i, x = numbers.proof, numbers.i, numbers.x
    false = proof.derive("false", x(i) <= 0.5)
    later, apart = proof.derive("later", x(i) <= 0.6, false), proof.derive("apart", x(i) <= 1)
    assert (proof.failure(later)[0], proof.failure(apart)) == ("false", None)


def test_an_instance_says_nothing_outside_the_range(numbers):
    proof, n, i, x = numbers.proof, numbers.n, numbers.i, numbers.x
    small = proof.premise("small", x(i) * i <= 1)
    assert not proof.objection(x(n) * n <= 1, small.at(i=n))
    assert proof.objection(x(n + 1) * (n + 1) <= 1, small.at(i=n + 1))
    with pytest.raises(InputError, match="whole number"):
        small.at(i=n / 2)


def test_a_line_about_an_empty_range_proves_nothing_else(numbers):
    proof, n = numbers.proof, numbers.n
    later = proof.index("later", 2, n)
    proof.derive("n is large", n >= 2, proof.derive("vacuous", later <= n))
    assert proof.failed_at == "n is large"


def test_sums_are_linear_and_monotone_and_do_not_capture(numbers):
    proof, n, i, j, x = numbers.proof, numbers.n, numbers.i, numbers.j, numbers.x
    squares = proof.derive("squares", x(i) ** 2 <= x(i)).summed(i)
    assert not proof.objection(sum_over(j, x(j) * (x(j) - 1) + 2) <= 2 * n, squares)
    assert proof.objection(sum_over(i, x(i) ** 2) == sum_over(i, x(i)) ** 2, squares)
    row = proof.derive("row", sum_over(j, x(i) * x(j)) == x(i) * sum_over(j, x(j))).at(i=j)
    assert "Σ[j′=1..n] x(j)·x(j′)" in str(row.formula)
    assert proof.objection(sum_over(j, x(j) * x(j)) == x(j) * sum_over(j, x(j)), row)


def test_an_empty_sum_is_zero(numbers):
    proof, n, i = numbers.proof, numbers.n, numbers.i
    assert not proof.objection(sum_over(i, 1, last=n - 3) >= 0)
    assert proof.objection(sum_over(i, 1, last=n - 3) == n - 3)


def test_only_an_unconditional_comparison_is_summed(numbers):
    proof, i, x = numbers.proof, numbers.i, numbers.x
    for name, formula in {"strict": x(i) < 2, "guarded": implies(i >= 2, i >= 2)}.items():
        with pytest.raises(InputError, match="can be summed"):
            proof.derive(name, formula).summed(i)


def test_sums_over_two_indices_can_be_exchanged(numbers):
    proof, i, j, x = numbers.proof, numbers.i, numbers.j, numbers.x
    term = abs(x(i) - 2 * x(j))
    goal = sum_over((i, j), term) == sum_over((j, i), term)
    assert proof.objection(goal)
    assert not proof.objection(goal, proof.exchange("exchange", term, i, j))


@pytest.mark.parametrize(("extra", "status"), [(0, "holds"), (1, "unrefuted")])
@pytest.mark.parametrize("down", [False, True])
def test_an_induction_needs_its_start(numbers, extra, status, down):
    proof, n, i = numbers.proof, numbers.n, numbers.i
    y = proof.constant("y", i)
    proof.premise("end", y(n if down else 1) == 0)
    step = proof.premise("step", y(i) == y(i + 1 if down else i - 1) + 1)
    proof.witness(n=3, x=0, y=lambda i: 3 - i if down else i - 1)
    goal = y(i) == (n - i if down else i - 1) + extra
    proof.induction("line", goal, i, step, proof["end"], down=down)
    assert proof.status == status


@pytest.mark.parametrize("misuse", ["shifted", "summed", "left open"])
def test_a_hypothesis_is_about_one_index(numbers, misuse):
    proof, i, x = numbers.proof, numbers.i, numbers.x
    hypothesis = proof.hypothesis("hypothesis", x(i) <= 0, i)
    if misuse == "shifted":
        proof.derive("line", implies(i < numbers.n, x(i) <= 0), hypothesis.at(i=i + 1))
    elif misuse == "summed":
        proof.derive("line", x(i) <= 1, proof.derive("weak", x(i) <= 1, hypothesis).summed(i))
    else:
        proof.derive("line", implies(i > 1, x(i - 1) <= 0), hypothesis)
    assert proof.failed_at == "line"
    assert "induction" in proof.reason


def test_contradictory_premises_have_no_witness(numbers):
    proof, i, x = numbers.proof, numbers.i, numbers.x
    low, high = proof.premise("low", x(i) <= 0.5), proof.premise("high", x(i) >= 0.5 + 1e-15)
    proof.derive("anything", numbers.n <= 0, low, high)
    for value, name in (Fraction(1, 2), "high"), (1, "low"):
        proof.witness(n=2, x=value)
        assert proof.failed_at == name
    assert "contradict" in proof.reason


@pytest.mark.parametrize(
    ("witness", "name", "words"),
    [
        ({}, "n", "has no value"),
        ({"n": 2.5, "x": 0}, "n", "against its declaration"),
        ({"n": 2, "x": 2}, "x", "against its declaration"),
        ({"n": 1, "x": 0}, "later", "no value"),
        ({"n": 2, "x": lambda i: i - 1}, "later", "false on the witness, k = 2"),
    ],
)
def test_a_witness_must_meet_every_premise(numbers, witness, name, words):
    proof = numbers.proof
    proof.premise("later", numbers.x(proof.index("k", 2, numbers.n)) <= 0)
    proof.witness(witness)
    assert proof.failed_at == name
    assert words in proof.reason


def test_a_premise_about_every_function_is_checked_at_its_instances(numbers):
    proof, i, x = numbers.proof, numbers.i, numbers.x
    f = proof.arbitrary("f", i)
    schema = proof.premise("schema", implies(for_all(i, f(i) >= 0), f(1) <= 1))
    with pytest.raises(InputError, match="arbitrary"):
        proof.derive("direct", f(1) <= 1, schema)
    proof.derive("harmless", x(1) <= 1, schema.at(f=x))
    assert proof.status == "holds"
    signs = proof.derive("signs", i + 1 >= 0).for_all(i)
    proof.derive("absurd", numbers.n <= 0, schema.at(f=lambda i: i + 1), signs)
    assert (proof.failed_at, "witness" in proof.reason) == ("absurd", True)


def test_nothing_is_proved_of_a_value_outside_its_domain(numbers):
    proof, i, x = numbers.proof, numbers.i, numbers.x
    assert proof.objection(x(i) / x(i) == 1)
    assert proof.objection((x(i) - 1).sqrt() >= 0)
    assert not proof.objection(implies(x(i) > 0, (x(i) / x(i) == 1) & (x(i).log() <= 0)))


def test_the_union_bound_makes_a_line_true_for_a_random_index(coins):
    proof, each = coins.proof, coins.azuma()
    assert each.statement.startswith("for each c, except with probability delta/m")
    every = proof.union("union", each, coins.c, coins.delta)
    picked = every.at(c=coins.pick)
    assert (
        str(proof.derive("picked", picked.formula.parts[1], picked).failure_probability) == "delta"
    )
    assert proof.status == "holds"
    proof.derive("too soon", picked.formula.parts[1], each.at(c=coins.pick))
    assert (proof.failed_at, "one c at a time" in proof.reason) == ("too soon", True)


def test_failure_probabilities_add_up(coins):
    proof, first, second = coins.proof, coins.azuma(), coins.azuma(1 - coins.side, name="other")
    both = proof.derive("both", first.formula & second.formula, first, second, first)
    assert str(both.failure_probability) == "delta/m + delta/m"
    every = proof.union("every", first, coins.c, coins.delta)
    for failure, line, words in (1, first, "one c at a time"), (0.5, every, "add up to delta"):
        assert words in proof.derive(words, first.formula, line, failure=failure).check()
    assert not proof.derive("enough", first.formula, every, failure=coins.delta).check()
    proof.union("union", both, coins.c, coins.delta)
    assert proof.failure(proof["union"])[0] == "union-total"


@pytest.mark.parametrize(
    ("change", "name"),
    [
        (lambda coins: {"high": 0.5}, "azuma-range"),
        (lambda coins: {"squares": coins.n / 2}, "azuma-squares"),
        (lambda coins: {"failure": 2 * coins.delta}, "azuma-failure"),
    ],
)
def test_the_side_conditions_of_azuma_are_lines(coins, change, name):
    coins.azuma(**change(coins))
    assert coins.proof.failed_at == name


@pytest.mark.parametrize(("lag", "failed_at"), [(1, None), (0, "azuma noise"), (-1, "azuma noise")])
@pytest.mark.parametrize("hidden", ["plain", "defined", "summed", "index"])
def test_a_payoff_must_be_known_before_the_draw(coins, lag, failed_at, hidden):
    proof, c, i = coins.proof, coins.c, coins.i
    seen = coins.flip(c, i - lag)
    if hidden == "defined":
        seen = proof.define("seen", (c, i), seen)(c, i)
    elif hidden == "summed":
        seen = sum_over(i, coins.flip(c, i), last=i - lag)
    elif hidden == "index":
        seen = coins.flip(seen, 0)
    coins.azuma(where(seen == coins.side))
    assert proof.failed_at == failed_at


def test_the_range_must_be_known_and_the_bound_not_random(coins):
    with pytest.raises(InputError, match="only on constants"):
        coins.azuma(name="random", squares=coins.n + coins.pick)
    shift = minimum(0, coins.flip(coins.c, coins.i))
    coins.azuma(low=maximum(shift, -1), squares=4 * coins.n)
    assert coins.proof.failure(coins.proof["azuma"]) is not None


def test_a_side_condition_must_be_sure(coins):
    coins.azuma(None, coins.azuma(name="first"))
    assert (coins.proof.failed_at, "rests on first" in coins.proof.reason) == ("azuma", True)


def test_an_induction_cannot_rest_on_a_line_for_each_index(coins):
    coins.proof.induction("induction", coins.c >= 1, coins.c, coins.azuma())
    assert coins.proof.failed_at == "induction"


def test_an_outcome_must_be_known_one_step_later(coins):
    proof, i = coins.proof, coins.i
    late = proof.random("late", i, known=i + 2, whole=True)
    proof.draw("slow", late(i), 0.5, coins.side, i)
    proof.witness(n=2, m=2, delta=0.5, p=0.5, flip=1, pick=1, late=0)
    assert proof.failure() == ("slow", "late(i) is not known at the time (i + 1)")


@pytest.mark.parametrize(
    ("misuse", "words"),
    [
        (lambda a: a.proof.derive("line", 0 <= a.x(a.i) <= 1), "not true or false"),
        (lambda a: a.proof.derive("line", a.x(a.i)), "expected a statement"),
        (lambda a: a.proof.derive("line", a.x(a.i, a.j) <= 1), "is given 2 indices"),
        (lambda a: a.proof.derive("line", a.n >= 1, "premise"), "a reason is"),
        (lambda a: a.proof.derive("line", Numbers().n >= 1), "not declared"),
        (
            lambda a: a.proof.derive("line", a.n >= 1, Argument().premise("p", a.n >= 2)),
            "not declared",
        ),
        (lambda a: [a.proof.derive("line", a.n >= 1) for _ in "12"], "name of its own"),
        (lambda a: a.proof.constant("x"), "name of its own"),
        (lambda a: a.proof.constant("y", lowest=0), "lowest is none of"),
        (lambda a: a.proof.index("k", 1, a.i), "only on constants"),
        (lambda a: a.proof.define("y", (), a.x(a.i)), "its own indices"),
        (lambda a: a.proof.derive("line", a.n >= 1).at(i=1), "no index"),
        (lambda a: math.sqrt(a.n), "take sqrt"),
        (lambda a: Argument(time_limit=-1), "time_limit"),
    ],
)
def test_misuse_is_named(numbers, misuse, words):
    with pytest.raises(InputError, match=words):
        misuse(numbers)


def random_term(rng, numbers, depth, indices=()):
    n, x = numbers.n, numbers.x
    if depth == 0:
        place = rng.choice([1, n, *indices, *indices])
        return rng.choice([x(place), x(place), place + 0 * n, 1 + 0 * n])
    kind = rng.choice("+-**/ssswm")
    if kind == "s":
        index = rng.choice([numbers.i, numbers.j])
        body = random_term(rng, numbers, depth - 1, (*indices, index))
        return sum_over(index, body, rng.choice([None, None, n - 2, *indices]))
    a, b = (random_term(rng, numbers, depth - 1, indices) for _ in "ab")
    results = {"+": a + b, "-": a - b, "*": a * b, "/": a / (1 + abs(b))}
    return (results | {"w": where(a <= b, a, 2), "m": minimum(a, b)})[kind]


def test_what_is_proved_of_random_sums_is_true_at_numbers(numbers):
    """Pairs of terms that differ in one choice, so that many are equal, and many nearly so."""

    class OneChange(random.Random):
        def __init__(self, seed, at):
            super().__init__(seed)
            self.calls, self.at = itertools.count(), at

        def choice(self, options):
            place = int(self.random() * len(options)) + (next(self.calls) == self.at)
            return options[place % len(options)]

    examples = [Values({"n": n, "x": lambda i: Fraction(i * i % 7, 7)}) for n in (1, 2, 3)]
    numbers.proof._time_limit, proved = 0.05, 0
    for seed in range(60):
        left, right = (random_term(OneChange(seed, at), numbers, 3) for at in (-1, 3 + seed % 5))
        if not numbers.proof.objection(left <= right):
            proved += 1
            assert all(values.of(left <= right, {}) for values in examples), (left, right)
    assert 15 < proved < 55
