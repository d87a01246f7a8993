"""cvxpy constraints on a distribution p, in conic form: b − A·z ∈ K, where z holds p.

That form gives two things that the constraints as written do not. mass·b − A·z ∈ K puts p in
`mass` times the set, as the occupancy LP needs. And each y in the dual cone gives the bound
p·v ≤ b·y + max (v − Aᵀy), provided that Aᵀy is 0 in z's other entries.
"""

import contextlib
import math
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy import sparse

from exact_ucrl.compiled.arrays import FloatArray, IntArray
from exact_ucrl.core.errors import InputError


class Cone(NamedTuple):
    """One factor of K. Its arguments are the entries `places` of b − A·z, times `scale`."""

    kind: Any
    places: list[IntArray]
    scale: Any = 1.0
    powers: tuple[Any, ...] = ()

    def on(self, slack: Any) -> Any:
        parts = (cp.reshape(slack[at.ravel()], at.shape, order="C") for at in self.places)
        return self.kind(*(cp.multiply(self.scale, part) for part in parts), *self.powers)

    def largest(self, entries: FloatArray) -> FloatArray:
        """The largest size of an entry in each of the cones that this factor is a product of."""
        sizes = [np.abs(entries[at]) for at in self.places]
        if self.kind in (cp.SOC, cp.PSD):
            return np.array(max(size.max() for size in sizes))
        return np.max(sizes, axis=0)

    def holds(self, constraint: Any, tolerance: FloatArray) -> bool:
        # For these two cones, cvxpy finds a violation by solving another problem.
        if self.kind in (cp.ExpCone, cp.PowCone3D):
            x, y, z = (argument.value for argument in constraint.args)
            y = y + tolerance
            if self.kind is cp.ExpCone:
                return bool(np.all(x - tolerance <= y * np.log((z + tolerance) / y)))
            mean = (x + tolerance) ** self.powers[0] * y ** (1 - self.powers[0])
            return bool(np.all(np.abs(z) - tolerance <= mean))
        return bool(np.all(constraint.violation() <= tolerance))


def _cones(sizes: Any, entries: int) -> list[Cone]:
    """The factors of K, in the order and layout that cvxpy gives the solver SCS."""
    left = np.arange(entries)

    def take(count: int) -> IntArray:
        nonlocal left
        taken, left = np.split(left, [count])
        return taken

    cones = [Cone(cp.Zero, [take(sizes.zero)]), Cone(cp.NonNeg, [take(sizes.nonneg)])]
    cones += [Cone(cp.SOC, np.split(take(size), [1])) for size in sizes.soc]
    for size in sizes.psd:
        places = np.zeros((size, size), np.int64)
        places[np.triu_indices(size)] = take(size * (size + 1) // 2)
        scale = np.where(np.eye(size), 1, math.sqrt(0.5))
        cones.append(Cone(cp.PSD, [np.maximum(places, places.T)], scale))
    cones.append(Cone(cp.ExpCone, list(take(3 * sizes.exp).reshape(-1, 3).T)))
    powers = np.array(sizes.p3d)
    cones.append(Cone(cp.PowCone3D, list(take(3 * len(powers)).reshape(-1, 3).T), 1.0, (powers,)))
    if len(left):
        raise InputError("the constraints need a kind of cone that ConvexSet does not know")
    return [cone for cone in cones if cone.places[0].size]


class ConicForm:
    def __init__(self, p: cp.Variable, constraints: list[Any]) -> None:
        self._p, self._written = p, constraints
        # The objective only marks where in z each entry of p is.
        marked = cp.Problem(cp.Minimize(np.arange(1, p.size + 1) @ p), [*constraints, p >= 0])
        data = marked.get_problem_data(cp.SCS, ignore_dpp=True)[0]
        others, own = np.split(np.argsort(data["c"]), [-p.size])
        self.cones = _cones(data["dims"], len(data["b"]))
        # A solver's tolerances are absolute, so the units that the user wrote in must not matter.
        sizes = abs(sparse.csr_array(data["A"])).max(axis=1).toarray().ravel()
        for cone in self.cones:
            largest = cone.largest(sizes)
            for at in cone.places:
                sizes[at] = np.where(largest > 0, largest, 1)
        matrix = sparse.diags_array(1 / sizes) @ data["A"]
        self.offset = data["b"] / sizes
        self.on_p, self.on_others = matrix[:, own], matrix[:, others]

    def constraints(self, p: Any, mass: Any) -> tuple[list[Any], Any]:
        """What puts p in `mass` times the set, and the variable for z's other entries, if any."""
        slack, others = mass * self.offset - self.on_p @ p, None
        if self.on_others.shape[1]:
            others = cp.Variable(self.on_others.shape[1])
            slack -= self.on_others @ others
        return [cone.on(slack) for cone in self.cones], others

    def multipliers(self, constraints: list[Any]) -> FloatArray:
        """y, from solved `constraints`. A solver keeps their multipliers inside the dual cone."""
        y = np.zeros(len(self.offset))
        for cone, constraint in zip(self.cones, constraints, strict=True):
            duals = constraint.dual_value if len(cone.places) > 1 else [constraint.dual_value]
            sign = -1 if cone.kind is cp.Zero else 1  # cvxpy's convention for an equality
            for at, dual in zip(cone.places, duals, strict=True):
                np.add.at(y, at, sign * cone.scale * np.reshape(dual, at.shape))
        return y

    def is_met(self, constraints: list[Any], y: FloatArray, tolerance: float) -> bool:
        """Whether no solved constraint is missed by tolerance/10, or by what is worth `tolerance`.

        Near the tip of a cone, as for Σ(p − p̂)⁴ ≤ 1e-8, a tiny miss moves p far, and y is large.
        """
        return all(
            cone.holds(constraint, tolerance / np.maximum(cone.largest(y), 10))
            for cone, constraint in zip(self.cones, constraints, strict=True)
        )

    def rules_out(self, p: FloatArray, distance: float) -> bool:
        """Whether the tangent of an inequality in p alone puts the set beyond this L1 distance.

        That holds at any scale, where a solver misses what is below its tolerance.
        """
        self._p.value = p
        for written in self._written:
            in_p_alone = [x.id for x in written.variables()] == [self._p.id]
            if not (isinstance(written, cp.constraints.Inequality) and in_p_alone):
                continue
            excess, slopes = np.ravel(written.expr.value, "F"), None
            if excess.max() > 0:
                with contextlib.suppress(NotImplementedError):  # cvxpy lacks a few gradients
                    slopes = written.expr.grad[self._p]
            if slopes is not None:
                steepest = abs(sparse.csc_array(slopes)).max(axis=0).toarray().ravel()
                if (excess > distance * steepest).any():
                    return True
        return False
