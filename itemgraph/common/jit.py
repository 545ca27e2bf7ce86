"""How every hot loop is compiled."""

import inspect
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, event
from numba.extending import intrinsic, is_jitted, register_jitable

from itemgraph.common.kernel_cache import KernelCache
from itemgraph.common.progress import notes

_FLAGS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_helpers: set[Callable[..., Any]] = set()


class _CompileNotice(event.Listener):
    """Says once why the run is slow. numba calls it only for what its cache does not have."""

    told = False

    def on_start(self, event: event.Event) -> None:
        module = event.data["dispatcher"].py_func.__module__ or ""  # A function made by `exec` has none.
        if not self.told and module.startswith("itemgraph."):
            self.told = True
            notes.info(
                "Compiling for this machine. Each step takes some seconds the first time that it is used."
            )

    def on_end(self, event: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())


def kernel(function: Callable[..., Any], **extra: Any) -> Callable[..., Any]:
    """Compile a serial loop that releases the GIL, for `Workers` to run over blocks.

    numba's own `parallel=True` is avoided because it breaks under fork and concurrent calls.
    """
    flags = {"nogil": True, **_FLAGS, **extra}
    # numba names a cache after the function and checks only that function's file, so a change in a helper
    # elsewhere would go unnoticed.
    function.__qualname__ += f"_{_fingerprint(function.__module__):08x}"
    compiled = numba.njit(**flags)(function)
    with suppress(RuntimeError):  # Neither the install nor the user's cache folder can be written.
        compiled._cache = KernelCache(function)
    return compiled


@cache
def _fingerprint(name: str) -> int:
    """A checksum of a module, and of those from which it takes compiled helpers or the tuples they read."""
    module = sys.modules[name]
    homes = set()
    for value in vars(module).values():
        if isinstance(value, ModuleType) and value.__name__.startswith("itemgraph."):
            homes.add(value.__name__)
        elif (
            is_jitted(value) or hasattr(value, "_fields") or (inspect.isfunction(value) and value in _helpers)
        ):
            homes.add(value.__module__)
    others = [_fingerprint(home) for home in sorted(homes - {name}) if home.startswith("itemgraph.")]
    return zlib.crc32(Path(inspect.getfile(module)).read_bytes() + repr(others).encode())


def bare_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that allocates nothing, and so is spared the reference counts that threads fight over."""
    return kernel(function, _nrt=False)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a small helper into the kernels that call it."""
    return outline(function, forceinline=True)


def outline(function: Callable[..., Any], **extra: Any) -> Callable[..., Any]:
    """Compile a helper for kernels alone to call, which takes half the time of compiling a kernel."""
    _helpers.add(function)
    return register_jitable(**_FLAGS, **extra)(function)


@inline
def mix(value: np.uint64) -> np.uint64:
    """Scramble 64 bits, one to one and the same on every machine (the SplitMix64 finaliser)."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@inline
def lowest_bit(bits: np.uint32) -> int:
    """The position of the lowest bit that is set, read off that bit's exponent as a float."""
    return int(np.float32(bits & (~bits + np.uint32(1))).view(np.int32) >> 23) - 127


def _hash32(typing: Any, value: Any, salt: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        hashed = builder.add(*arguments)
        for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)):
            folded = builder.xor(hashed, builder.lshr(hashed, cgutils.int32_t(shift)))
            hashed = builder.mul(folded, cgutils.int32_t(factor))
        return hashed

    return numba.uint32(numba.uint32, numba.uint32), generate


# Scrambles a value and a salt of 32 bits. numba would widen each step to 64, which makes vectors slow.
hash32: Any = intrinsic(_hash32)


def _prefetch(typing: Any, array: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        cell = builder.gep(context.make_array(array)(context, builder, arguments[0]).data, arguments[1:])
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] + 3 * [cgutils.int32_t])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        read, keep_close, data = (cgutils.int32_t(flag) for flag in (0, 3, 1))
        builder.call(function, [builder.bitcast(cell, cgutils.voidptr_t), read, keep_close, data])

    return numba.void(array, position), generate


# Starts to fetch a cell of an array into the cache. Any position is harmless.
prefetch: Any = intrinsic(_prefetch)
