"""All that needs numba's private parts, or LLVM written by hand. Only `jit.py` imports this file.

Any release of numba may break it. It then fails on import, and `jit.py` does without: the results are the
same, and come a little later.
"""

import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, event
from numba.core.caching import CompileResultCacheImpl, FunctionCache, NullCache
from numba.core.cpu import CPUTargetOptions
from numba.core.runtime import rtsys
from numba.core.serialize import dumps
from numba.extending import intrinsic

NO_C_WRAPPER = {"no_cfunc_wrapper": True}  # Nothing calls a kernel from C, and it is slow to compile.
NO_REFERENCE_COUNTS = {"_nrt": False}

# numba itself would refuse an unknown option only when it compiles, and would ignore a cache by another name.
if not all(hasattr(CPUTargetOptions, option) for option in NO_C_WRAPPER | NO_REFERENCE_COUNTS):
    raise ImportError("numba has changed its options")
if not isinstance(getattr(numba.njit(lambda: None), "_cache", None), NullCache):
    raise ImportError("numba has changed where a function keeps its cache")


class _WithChecksum(CompileResultCacheImpl):
    """Damaged machine code can still load, and would then crash or miscount."""

    def reduce(self, compiled: Any) -> tuple[int, bytes]:
        payload = dumps(super().reduce(compiled))
        return zlib.crc32(payload), payload

    def rebuild(self, target_context: Any, stored: tuple[int, bytes]) -> Any:
        checksum, payload = stored
        if zlib.crc32(payload) != checksum:
            raise ValueError("the cached kernel is damaged")
        return super().rebuild(target_context, pickle.loads(payload))


class _CheckedCache(FunctionCache):
    _impl_class = _WithChecksum

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        # numba's own method first imports all that it could ever compile, which is a tenth of a short run.
        # Compiled code needs only the runtime.
        with suppress(Exception):
            rtsys.initialize(target_context)
            return self._load_overload(signature, target_context)
        try:
            return super().load_overload(signature, target_context)
        except Exception:  # Unpickling damaged bytes can raise anything.
            try:
                self.flush()
            except OSError:
                self.disable()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # A full disk costs the next run its time, and this one nothing.
            super().save_overload(signature, compiled)


def cached(function: Callable[..., Any], **flags: Any) -> Callable[..., Any]:
    """As `numba.njit(cache=True)`, but a damaged cache or a full disk only means compiling again."""
    compiled = numba.njit(**flags)(function)
    compiled._cache = _CheckedCache(function)
    return compiled


class _Listener(event.Listener):
    def __init__(self, callback: Callable[[], None]) -> None:
        self.callback = callback

    def on_start(self, event: event.Event) -> None:
        module = ""
        with suppress(AttributeError, KeyError):
            module = event.data["dispatcher"].py_func.__module__ or ""  # A function made by `exec` has none.
        if module.startswith("itemgraph."):
            self.callback()

    def on_end(self, event: event.Event) -> None:
        pass


def call_before_compiling(callback: Callable[[], None]) -> None:
    """From now on, for each of our functions that the cache does not have."""
    event.register("numba:compile", _Listener(callback))


def _address(context: Any, builder: Any, array: Any, arguments: Any) -> Any:
    """Of the cell at the second argument in the first, which is an array of this type."""
    return builder.gep(context.make_array(array)(context, builder, arguments[0]).data, [arguments[1]])


def _prefetch(typing: Any, array: Any, position: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        cell = builder.bitcast(_address(context, builder, array, arguments), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] + 3 * [cgutils.int32_t])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        read, keep_close, data = (cgutils.int32_t(flag) for flag in (0, 3, 1))
        builder.call(function, [cell, read, keep_close, data])

    return numba.void(array, position), generate


def _atomic_max(typing: Any, array: Any, position: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        cell = _address(context, builder, array, arguments)
        return builder.atomic_rmw("max", cell, arguments[2], "monotonic")

    return value(array, position, value), generate


prefetch: Any = intrinsic(_prefetch)
atomic_max: Any = intrinsic(_atomic_max)
