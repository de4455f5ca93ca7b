"""Sixteen floats as one value, for numba kernels.

LLVM vectorises a loop of unknown length with overlap checks and a scalar tail, which on rows of a
hundred floats cost more than the arithmetic. `Lanes` are one cache line wide, and become whatever
registers the processor has. Offsets count floats from the start of a contiguous array, unchecked.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

WIDTH = 16
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_INT = ir.IntType(32)
# Fused multiply-adds, but no reordering: that would fold independent sums into one slow chain.
_FUSE = ("contract",)


class _LanesType(types.Type):
    pass


Lanes = _LanesType("Lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def aligned_zeros(rows: int, dim: int) -> np.ndarray:
    """A float32 table whose rows are `dim` padded to whole cache lines, and start on one."""
    stride = -(-dim // WIDTH) * WIDTH
    memory = np.zeros(rows * stride + WIDTH, np.float32)
    skip = -memory.ctypes.data // 4 % WIDTH
    return memory[skip : skip + rows * stride].reshape(rows, stride)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    offset = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.gep(data, [offset])


def _call(builder: Any, name: str, result: Any, args: list[Any], **options: Any) -> Any:
    shape = ir.FunctionType(result, [arg.type for arg in args])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, shape, name), args, **options
    )


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _address(context, builder, signature, args)
        return builder.load(builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return Lanes(array, offset), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args)
        builder.store(args[2], builder.bitcast(address, _VECTOR.as_pointer()), align=4)

    return types.void(array, offset, value), emit


def _prefetcher(for_writing: bool) -> Any:
    """What asks for the cache line that holds an element of any array."""

    @intrinsic
    def fetch(_: Any, array: Any, offset: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
            element = _address(context, builder, signature, args)
            address = builder.bitcast(element, cgutils.voidptr_t)
            keep_close, data_cache = _INT(3), _INT(1)
            options = [_INT(int(for_writing)), keep_close, data_cache]
            _call(builder, "llvm.prefetch.p0", ir.VoidType(), [address, *options])

        return types.void(array, offset), emit

    return fetch


# A line fetched for writing is taken away from the other cores.
prefetch, prefetch_to_read = _prefetcher(for_writing=True), _prefetcher(for_writing=False)


@intrinsic
def splat(_: Any, value: Any) -> Any:
    """One number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        number = context.cast(builder, args[0], signature.args[0], types.float32)
        first = builder.insert_element(_VECTOR(None), number, _INT(0))
        return builder.shuffle_vector(first, first, ir.VectorType(_INT, WIDTH)(None))

    return Lanes(value), emit


@intrinsic
def total(_: Any, value: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        name = f"llvm.vector.reduce.fadd.v{WIDTH}f32"
        return _call(
            builder, name, ir.FloatType(), [ir.FloatType()(0), args[0]], fastmath=("fast",)
        )

    return types.float32(value), emit


def _lanewise(function: Callable[..., Any], instruction: Callable[..., Any]) -> None:
    @type_callable(function)
    def typer(_: Any) -> Any:
        return lambda left, right: Lanes if left == right == Lanes else None

    @lower_builtin(function, Lanes, Lanes)
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return instruction(builder, *args)


_lanewise(operator.add, lambda builder, a, b: builder.fadd(a, b, flags=_FUSE))
_lanewise(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=_FUSE))
_lanewise(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=_FUSE))
_lanewise(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
_lanewise(np.minimum, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_lanewise(np.maximum, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
