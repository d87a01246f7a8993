import numpy as np

from exact_ucrl.compiled import simd
from exact_ucrl.compiled.jit import jit


def test_each_instruction_agrees_with_numpy():
    @jit
    def apply(numbers, out):
        a, b = simd.load(numbers, 0), simd.load(numbers, simd.LANES)
        simd.store(out, 0, simd.subtract(a, simd.minimum(a, b)))
        simd.store(out, simd.LANES, simd.divide(simd.add(a, b), simd.multiply(a, b)))
        simd.store(out, 2 * simd.LANES, simd.multiply_add(a, simd.spread(3.0), b))

    a, b = numbers = np.random.default_rng(0).integers(1, 99, (2, simd.LANES)).astype(float)
    out = np.empty((3, simd.LANES))
    apply(numbers, out)
    assert np.array_equal(out, [a - np.minimum(a, b), (a + b) / (a * b), 3 * a + b])
