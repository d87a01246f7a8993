"""Linear algebra on Markov chains, for policy iteration with no horizon.

Evaluating a policy means solving (I − D·P)·x = b, where the diagonal D discounts each state. The
cost depends on how the states are joined, so `ChainSolver` first renumbers them to bring P close to
its diagonal. A chain that mixes slowly, which is when a solve pays, then often fits a narrow band.
"""

import math

import numpy as np

from exact_ucrl.compiled.arrays import CSR, BoolArray, FloatArray, IntArray, Table
from exact_ucrl.core.csr import entry_rows

_WIDEST_BAND = 64  # beyond this, a general sparse factorisation is faster
_ALWAYS_DENSE = 100  # states


class ChainSolver:
    """Solves for any chain on the states of `graph`, and fastest for one whose moves are like it.

    `work` is the size of one factorisation, counted as the entries that a sweep reads: ten
    operations of LAPACK to one entry.
    """

    def __init__(self, graph: CSR) -> None:
        from scipy.sparse import csgraph

        states = graph.shape[0]
        self._order = self._rank = np.arange(states)
        self._dense = states <= _ALWAYS_DENSE or 8 * graph.nnz > states**2
        flops = states**3 / 6  # LAPACK does a full matrix four times faster than a sparse one
        if not self._dense:
            # A state that very many lead to, such as an optimist's favourite, is eliminated last
            # and fills nothing in. It would spoil both the order and the estimate.
            hubs = np.bincount(graph.indices, minlength=states) > 10 * math.sqrt(states)
            if hubs.any():
                graph = graph.multiply(~hubs).tocsr()
                graph.eliminate_zeros()
            self._order = csgraph.reverse_cuthill_mckee(graph)
            self._rank = np.argsort(self._order)
            reach = self._rank[entry_rows(graph)] - self._rank[graph.indices]
            sparse_flops = 2.0 * states * float(np.abs(reach).max(initial=0)) ** 2
            # With few moves a state, elimination fills in far less than the band suggests.
            self._dense = sparse_flops > flops and graph.nnz > 4 * states
            flops = min(flops, sparse_flops)
        self.work = flops / 10

    def solve(self, chain: Table, discounts: FloatArray, b: FloatArray) -> FloatArray:
        """x = b + discounts·(chain @ x), or NaN where rounding makes that singular."""
        from scipy import sparse
        from scipy.linalg import lapack
        from scipy.sparse import linalg

        states = len(b)
        if self._dense and not isinstance(chain, np.ndarray):
            chain = chain.toarray()
        if isinstance(chain, np.ndarray):
            system = -discounts[:, None] * chain
            system.flat[:: states + 1] += 1
            factors, pivots, singular = lapack.dgetrf(system.T, overwrite_a=True)
            x = lapack.dgetrs(factors, pivots, b, trans=1)[0]
            return np.full(states, np.nan) if singular else x

        sources = entry_rows(chain)
        weights, rows = -discounts[sources] * chain.data, self._rank[sources]
        offsets = self._rank[chain.indices] - rows
        ahead, behind = int(offsets.max(initial=0)), -int(offsets.min(initial=0))
        if max(ahead, behind) <= _WIDEST_BAND:
            # The transpose is factored: its columns are diagonally dominant, so no row is swapped.
            band = np.zeros((states, 2 * ahead + behind + 1))
            band.ravel()[rows * band.shape[1] + offsets + ahead + behind] = weights
            band[:, ahead + behind] += 1
            factors, pivots, singular = lapack.dgbtrf(band.T, ahead, behind, overwrite_ab=True)
            x = lapack.dgbtrs(factors, ahead, behind, b[self._order], pivots, trans=1)[0]
            return np.full(states, np.nan) if singular else x[self._rank]

        moves = sparse.csr_array((weights, chain.indices, chain.indptr), shape=chain.shape)
        try:
            return linalg.splu((sparse.eye_array(states) + moves).tocsc()).solve(b)
        except RuntimeError:
            return np.full(states, np.nan)


class ShortestPaths:
    """Policies that head for given states, along paths on which a move's length is 1/p."""

    def __init__(self, rows: CSR, usable: BoolArray) -> None:
        """`rows` is a whole model, of which only the pairs that are `usable[s, a]` are taken."""
        from scipy import sparse

        self._pairs = states, actions = usable.shape
        pairs = entry_rows(rows)
        kept = usable.ravel()[pairs] & (rows.data > 0)
        self._rows, self._successors = pairs[kept], rows.indices[kept]
        self._sources, self._chances = self._rows // actions, rows.data[kept]
        moves = self._chances, (self._successors, self._sources)
        self.backwards = sparse.csr_array(moves, shape=(states, states))
        self.backwards.data = 1 / np.maximum(self.backwards.data, 1e-300)

    def policy(self, targets: IntArray, otherwise: IntArray) -> IntArray:
        """The action likeliest to follow a shortest path, or `otherwise` where there is none."""
        from scipy.sparse import csgraph

        _, next_states, _ = csgraph.dijkstra(
            self.backwards, indices=targets, return_predecessors=True, min_only=True
        )
        useful = self._successors == next_states[self._sources]
        chance = np.bincount(self._rows[useful], self._chances[useful], math.prod(self._pairs))
        return np.where(next_states >= 0, chance.reshape(self._pairs).argmax(axis=1), otherwise)
