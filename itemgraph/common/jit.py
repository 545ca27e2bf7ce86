"""How every hot loop is compiled. What needs more than numba's public calls is in `numba_internals.py`."""

import inspect
import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import numpy as np
from numba.extending import is_jitted, register_jitable

from itemgraph.common.progress import notes

_helpers: set[Callable[..., Any]] = set()


@cache
def _say_once_why_it_is_slow() -> None:
    notes.info("Compiling for this machine. Each step takes some seconds the first time that it is used.")


# Each is called before anything is compiled.
compile_hooks: list[Callable[[], None]] = [_say_once_why_it_is_slow]


def _run_compile_hooks() -> None:
    for hook in list(compile_hooks):  # A hook may take itself off.
        hook()


def _cached_by_numba(function: Callable[..., Any], **flags: Any) -> Callable[..., Any]:
    return numba.njit(cache=True, **flags)(function)


def _no_prefetch(array: np.ndarray, position: int) -> None:
    pass


def _plain_max(array: np.ndarray, position: int, value: int) -> int:
    held = array[position]
    array[position] = max(held, value)
    return held


# `prefetch(array, position)` starts to fetch a cell into the cache. Any position is harmless.
# `atomic_max(array, position, value)` raises a cell to the value, and gives what it held. Threads may share
# the array only if HAS_INTERNALS.
try:
    from itemgraph.common import numba_internals

    numba_internals.call_before_compiling(_run_compile_hooks)
except Exception:  # A new release of numba may break that file in any way.
    HAS_INTERNALS = False
    _cached = _cached_by_numba
    _NO_C_WRAPPER: dict[str, bool] = {}
    _NO_REFERENCE_COUNTS: dict[str, bool] = {}
    prefetch: Any = register_jitable(_no_prefetch)
    atomic_max: Any = register_jitable(_plain_max)
else:
    HAS_INTERNALS = True
    _cached = numba_internals.cached
    _NO_C_WRAPPER = numba_internals.NO_C_WRAPPER
    _NO_REFERENCE_COUNTS = numba_internals.NO_REFERENCE_COUNTS
    prefetch = numba_internals.prefetch
    atomic_max = numba_internals.atomic_max

_FLAGS = {"error_model": "numpy", **_NO_C_WRAPPER}


def kernel(function: Callable[..., Any], **extra: Any) -> Callable[..., Any]:
    """Compile a serial loop that releases the GIL, for `Workers` to run over blocks.

    numba's own `parallel=True` is avoided because it breaks under fork and concurrent calls.
    """
    flags = {"nogil": True, **_FLAGS, **extra}
    # numba names a cache after the function and checks only that function's file, so a change in a helper
    # elsewhere would go unnoticed.
    function.__qualname__ += f"_{_fingerprint(function.__module__):08x}"
    try:
        return _cached(function, **flags)
    except RuntimeError:  # Neither the install nor the user's cache folder can be written.
        return numba.njit(**flags)(function)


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
    return zlib.crc32(Path(inspect.getfile(module)).read_bytes() + repr((others, HAS_INTERNALS)).encode())


def bare_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """A kernel that allocates nothing, and so is spared the reference counts that threads fight over."""
    return kernel(function, **_NO_REFERENCE_COUNTS)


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
