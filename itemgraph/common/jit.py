"""How every hot loop is compiled."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np


def kernel(function: Callable[..., Any], **extra: Any) -> Callable[..., Any]:
    """Compile a serial loop that releases the GIL, for `Workers` to run over blocks.

    numba's own `parallel=True` is avoided because it breaks under fork and concurrent calls.
    """
    flags = {"nogil": True, "error_model": "numpy", **extra}
    try:
        return numba.njit(cache=True, **flags)(function)
    except RuntimeError:  # Neither the install nor the user's cache folder can be written.
        return numba.njit(**flags)(function)


def inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a small helper into the kernels that call it."""
    return numba.njit(nogil=True, error_model="numpy", forceinline=True)(function)


@inline
def mix(value: np.uint64) -> np.uint64:
    """Scramble 64 bits, one to one and the same on every machine (the SplitMix64 finaliser)."""
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))
