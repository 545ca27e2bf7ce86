"""numba's cache of compiled kernels, made to compile again where its files are damaged."""

import pickle
import zlib
from contextlib import suppress
from typing import Any

from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.runtime import rtsys
from numba.core.serialize import dumps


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


class KernelCache(FunctionCache):
    _impl_class = _WithChecksum

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        # numba's own method first imports all that it could ever compile, which is a tenth of a short run.
        # Compiled code needs only the runtime. This short cut is private, so any release may close it.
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
        with suppress(OSError):  # A full disk costs the next run its time, and this one nothing.
            super().save_overload(signature, compiled)
