"""Sixteen floats as one value in compiled code, so that a kernel works on sixteen rows at once.

LLVM maps the type onto whatever vector registers the processor has. Offsets count entries from
the start of a C-ordered float64 array, and are not checked.
"""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, register_model

from exact_ucrl.compiled.arrays import FloatArray, Indices
from exact_ucrl.compiled.jit import inline

LANES = 16
_AHEAD = 16  # states by which `fetch_soon` runs ahead

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_INT = ir.IntType(32)


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_lanes = _LanesType()


def _instruction(plain: Callable[..., Any]) -> Callable[[Any], Any]:
    """An intrinsic, which `plain` replaces on arrays of LANES floats when nothing is compiled."""
    return lambda definition: plain if numba.config.DISABLE_JIT else intrinsic(definition)


def _window(array: Any, offset: int) -> Any:
    return array.reshape(-1)[int(offset) : int(offset) + LANES]


def _address(context: Any, builder: Any, signature: Any, args: Any, kind: Any = _VECTOR) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), kind.as_pointer())


@_instruction(lambda array, offset: _window(array, offset).copy())
def load(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=8, typ=_VECTOR)

    return _lanes(array, types.intp), emit


@_instruction(lambda array, offset, lanes: np.copyto(_window(array, offset), lanes))
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args), align=8)

    return types.void(array, types.intp, _lanes), emit


@_instruction(lambda array, offset: None)
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Ask for a cache line ahead of its use. An offset past the end is harmless."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args, ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [address.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _INT(0), _INT(2), _INT(1)])  # read, second cache, data

    return types.void(array, types.intp), emit


@_instruction(lambda number: np.full(LANES, number, np.float64))
def spread(_: Any, number: Any) -> Any:
    """The same number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_VECTOR(ir.Undefined), args[0], _INT(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INT, LANES)([0] * LANES))

    return _lanes(types.float64), emit


@_instruction(lambda a, b: np.where(a < b, a, b))
def minimum(_: Any, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered("<", *args), *args)

    return _lanes(_lanes, _lanes), emit


def _arithmetic(plain: Callable[..., Any], operation: str) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return getattr(builder, operation)(*args)

    return _instruction(plain)(lambda _, a, b: (_lanes(_lanes, _lanes), emit))


add = _arithmetic(np.add, "fadd")
subtract = _arithmetic(np.subtract, "fsub")
multiply = _arithmetic(np.multiply, "fmul")
divide = _arithmetic(np.divide, "fdiv")


@_instruction(lambda a, b, c: a * b + c)
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        product = builder.fmul(args[0], args[1], flags=["contract"])
        return builder.fadd(product, args[2], flags=["contract"])

    return _lanes(_lanes, _lanes, _lanes), emit


@inline
def all_spent(left: Any, out: FloatArray, first: int, last: int) -> bool:
    """Whether no row of a block, short of `last`, has anything left. It overwrites their `out`."""
    store(out, first, left)
    spent = True
    for row in range(first, min(first + LANES, last)):
        spent &= out[row] <= 0
    return spent


@inline
def fetch_lanes(blocks: FloatArray, offset: Any) -> None:
    prefetch(blocks, offset)
    prefetch(blocks, offset + LANES // 2)  # the lanes fill two cache lines


@inline
def fetch_soon(blocks: FloatArray, block: int, order: Indices, rank: int) -> None:
    """Fetch the state that a block, read in `order`, will want a little after `rank`."""
    fetch_lanes(blocks, block + order[np.uintp(min(rank + _AHEAD, len(order) - 1))] * LANES)
