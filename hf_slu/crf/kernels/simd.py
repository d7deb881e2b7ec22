"""A float32 vector type for numba, so that the CPU kernels keep their sums in registers.

LLVM lowers these operations to whatever the CPU has: AVX-512, AVX2 or NEON.
"""

import math
import operator
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import torch

try:  # inside `try`, or transformers would require numba of everyone who loads a saved model
    from llvmlite import ir
    from numba import config, njit, types
    from numba.core import cgutils
    from numba.core.registry import cpu_target
    from numba.extending import intrinsic, models, overload, register_model
except ImportError as error:
    raise ImportError("The CPU kernels need numba.") from error
if config.DISABLE_JIT:
    raise ImportError("The CPU kernels cannot run with NUMBA_DISABLE_JIT.")

# The kernels hold eight vectors at once: 16 of AVX-512's 32 registers, or 8 of AVX2's 16.
LANES = 32 if "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2] else 8

Array = Any  # a numpy array, as numba sees it
Vector = Any  # LANES floats
helper = njit(error_model="numpy", forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)

_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_INTS = ir.VectorType(ir.IntType(32), LANES)


def kernel(function: Callable[..., None]) -> Any:
    """Kernels allocate nothing, so they need no reference counting, and they release the GIL."""
    compiled = njit(nogil=True, error_model="numpy", _nrt=False)(function)
    with suppress(RuntimeError):  # there is no folder to write a cache in, so each process compiles its own
        compiled.enable_caching()
    return compiled


class _Vector(types.Type):
    def __init__(self) -> None:
        super().__init__(name=f"{__name__}.Vector")


_vector = _Vector()


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _address(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), _FLOATS.as_pointer())


@intrinsic
def load(_: Any, row: Any, at: Any) -> Any:
    """`row[at : at + LANES]` of a contiguous row. Bounds are not checked."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args), align=4, typ=_FLOATS)

    return _vector(row, types.intp), build


@intrinsic
def store(_: Any, row: Any, at: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args), align=4)

    return types.void(row, types.intp, _vector), build


def _unary(result: Any, argument: Any, build: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a: (result(argument), lambda _c, builder, _s, args: build(builder, *args)))


def _binary(result: Any, build: Callable[..., Any]) -> Any:
    return intrinsic(lambda _, a, b: (result(_vector, _vector), lambda _c, builder, _s, args: build(builder, *args)))


def _splat(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_FLOATS(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTS([0] * LANES))


def _add(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b, flags=["contract"])  # fuses with a product, and reorders nothing


def _larger(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _fold(combine: Callable[..., Any]) -> Any:
    def build(builder: Any, vector: Any) -> Any:
        while (half := vector.type.count // 2) > 0:
            indices = ir.VectorType(ir.IntType(32), half)
            low, high = (builder.shuffle_vector(vector, vector, indices([*range(at, at + half)])) for at in (0, half))
            vector = combine(builder, low, high)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return _unary(types.float32, _vector, build)


def _rounded(builder: Any, vector: Any) -> Any:
    rint = cgutils.get_or_insert_function(builder.module, ir.FunctionType(_FLOATS, [_FLOATS]), f"llvm.rint.v{LANES}f32")
    return builder.call(rint, [vector])


def _power_of_two(builder: Any, exponents: Any) -> Any:
    biased = builder.add(builder.fptosi(exponents, _INTS), _INTS([127] * LANES))
    return builder.bitcast(builder.shl(biased, _INTS([23] * LANES)), _FLOATS)


def _where_positive(builder: Any, test: Any, values: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", test, _FLOATS(None)), values, _FLOATS(None))


def _at_least(builder: Any, a: Any, b: Any) -> Any:
    return builder.zext(builder.bitcast(builder.fcmp_ordered(">=", a, b), ir.IntType(LANES)), ir.IntType(64))


splat = _unary(_vector, types.float32, _splat)
_nearest_whole = _unary(_vector, _vector, _rounded)
_two_to_the = _unary(_vector, _vector, _power_of_two)  # of whole numbers from -126 to 127
larger, smaller = _binary(_vector, _larger), _binary(_vector, _smaller)
where_positive = _binary(_vector, _where_positive)  # (test, values): zero in the other lanes
at_least = _binary(types.int64, _at_least)  # a bit for each lane
lowest_bit = _unary(types.int64, types.int64, lambda builder, bits: builder.cttz(bits, ir.IntType(1)(0)))
total, largest, smallest = _fold(_add), _fold(_larger), _fold(_smaller)


def _define(symbol: Callable[..., Any], build: Callable[..., Any]) -> None:
    operation = _binary(_vector, build)
    overload(symbol)(lambda a, b: (lambda a, b: operation(a, b)) if a == b == _vector else None)


for _symbol in (operator.add, operator.iadd):
    _define(_symbol, _add)
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b, flags=["contract"]))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b, flags=["contract"]))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))


@helper
def exp(x: Vector) -> Vector:
    """For x from -87 to 87: a power of two, times a Taylor series of the remainder."""
    n = _nearest_whole(x * splat(1 / math.log(2)))
    rest = x - n * splat(0.693359375) - n * splat(math.log(2) - 0.693359375)
    series = splat(1 / 5040)
    for coefficient in (1 / 720, 1 / 120, 1 / 24, 1 / 6, 1 / 2, 1.0, 1.0):
        series = series * rest + splat(coefficient)
    return series * _two_to_the(n)


def empty(*shape: int) -> Array:
    return torch.empty(shape, dtype=torch.float32, device="cpu").numpy()  # unlike numpy's, aligned to cache lines
