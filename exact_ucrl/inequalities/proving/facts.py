"""What is known about the signs of polynomials, and what follows from it at a glance."""

from __future__ import annotations

from collections.abc import Mapping

from exact_ucrl.inequalities.proving.forms import Form
from exact_ucrl.inequalities.real import (
    ANY_SIGN,
    NEGATIVE,
    NONNEGATIVE,
    NONZERO,
    POSITIVE,
    ZERO,
    Signs,
    signs_of,
)

Facts = Mapping[Form, Signs]
"""The signs that each form may have."""

_OWN_SIGNS = {"exp": POSITIVE, "pi": POSITIVE, "root": NONNEGATIVE, "abs": NONNEGATIVE}


class Contradiction(Exception):
    """No point meets the facts."""


def _product(a: Signs, b: Signs) -> Signs:
    return Signs(x * y for x in a for y in b)


def _power(signs: Signs, power: int) -> Signs:
    return Signs(sign ** abs(power) for sign in signs if sign or power > 0)


def plain_signs(polynomial: Form, facts: Facts) -> Signs:
    """What the facts say of a polynomial outright, or of each of its terms."""
    algebra, terms = polynomial.algebra, []
    for coefficient, powers in polynomial.terms:
        signs = signs_of(coefficient)
        for i, power in powers:
            own = _OWN_SIGNS.get(algebra.atoms[i].kind, ANY_SIGN)
            signs = _product(signs, _power(own & facts.get(algebra.atom(i), ANY_SIGN), power))
        terms.append(signs)
    total = Signs().union(*terms) if terms else ZERO
    if total >= NONZERO:
        total = ANY_SIGN
    elif any(0 not in signs for signs in terms):
        total -= ZERO
    return total & facts.get(polynomial, ANY_SIGN)


def assume(facts: Facts, *new: tuple[Form, Signs]) -> dict[Form, Signs]:
    """More facts, about forms that have values. They are kept as facts on monic polynomials."""
    found = dict(facts)

    def note(polynomial: Form, signs: Signs) -> None:
        if not (signs := signs & plain_signs(polynomial, found)):
            raise Contradiction
        found[polynomial] = signs

    for form, signs in new:
        scale, factors = form.factors
        sign, rest = signs_of(scale), form.algebra.form(1)
        for factor, power in factors:
            if power < 0 or 0 not in signs:
                note(factor, NONZERO)
            if (known := _power(plain_signs(factor, found), power)) in (POSITIVE, NEGATIVE):
                sign = _product(sign, known)
            else:
                rest *= factor ** (2 - power % 2)
        if rest.constant is not None:
            if not sign <= signs:
                raise Contradiction
        elif signs != NONZERO:
            note(rest, _product(sign, signs))
    return found


def connected(facts: Facts, form: Form) -> Facts:
    """The facts that share an atom with the form, directly or through others."""
    atoms, count = set(form.atoms), -1
    while len(atoms) != count:
        count = len(atoms)
        atoms.update(*[fact.atoms for fact in facts if fact.atoms & atoms])
    return {fact: signs for fact, signs in facts.items() if not atoms or fact.atoms & atoms}
