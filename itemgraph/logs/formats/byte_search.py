"""Search and copy text 64 bytes at a time, by whatever vector instructions the processor has."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types

from itemgraph.common.jit import inline

# numba hides the first parameter of an intrinsic from its callers, which a type checker cannot know.
_intrinsic: Any = extending.intrinsic

STRIDE = 64
_BYTES = ir.VectorType(ir.IntType(8), STRIDE)
_LANE = ir.IntType(32)


def _stride_at(context: Any, builder: Any, array_type: Any, array: Any, at: Any) -> Any:
    """A pointer to the 64 bytes from `at` on."""
    start = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(start, [at]), _BYTES.as_pointer())


@_intrinsic
def copy_stride(context: Any, source: Any, source_at: Any, target: Any, target_at: Any) -> Any:
    """Copy 64 bytes, which must lie within both arrays."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        loaded = builder.load(_stride_at(context, builder, source, *arguments[:2]), align=1)
        builder.store(loaded, _stride_at(context, builder, target, *arguments[2:]), align=1)
        return context.get_dummy_value()

    return types.none(source, types.int64, target, types.int64), build


def _places_where(relation: str) -> Any:
    def places(context: Any, data: Any, at: Any, byte: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            loaded = builder.load(_stride_at(context, builder, data, *arguments[:2]), align=1)
            one = builder.insert_element(ir.Constant(_BYTES, None), arguments[2], ir.Constant(_LANE, 0))
            repeated = builder.shuffle_vector(one, one, ir.Constant(ir.VectorType(_LANE, STRIDE), None))
            return builder.bitcast(builder.icmp_unsigned(relation, loaded, repeated), ir.IntType(STRIDE))

        return types.int64(data, types.int64, types.uint8), build

    return _intrinsic(places)


# Each takes `data`, `at` and `byte`, and gives a bit for each of the 64 bytes from `at` on that equals the
# byte, or is above it. They must all lie within the data.
places_of = _places_where("==")
places_above = _places_where(">")


@_intrinsic
def first_place(context: Any, places: Any) -> Any:
    """The position of the lowest bit that is set."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.Constant(ir.IntType(1), 0))

    return types.int64(types.int64), build


@_intrinsic
def count_places(context: Any, places: Any) -> Any:
    """The number of bits that are set."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ctpop(arguments[0])

    return types.int64(types.int64), build


@inline
def find(data: np.ndarray, at: int, stop: int, byte: int) -> int:
    """The first position from `at` on that holds the byte, or else `stop`."""
    while at < stop and at + STRIDE <= len(data):
        places = places_of(data, at, byte)
        if places:
            return min(at + first_place(places), stop)
        at += STRIDE
    while at < stop and data[at] != byte:
        at += 1
    return min(at, stop)


@inline
def closing_quote(data: np.ndarray, start: int, stop: int) -> int:
    """The first quote from `start` on that no backslash escapes, or else `stop`."""
    at = find(data, start, stop, ord('"'))
    while at < stop:
        backslashes = 0
        while at - backslashes > start and data[at - backslashes - 1] == ord("\\"):
            backslashes += 1
        if backslashes % 2 == 0:
            break
        at = find(data, at + 1, stop, ord('"'))
    return at
