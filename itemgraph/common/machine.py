"""The cores and the memory that this process may use, which in a container are fewer than the host's."""

import ctypes
import os
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import joblib
import psutil
import pyarrow as pa

OWN_CGROUPS = Path("/proc/self/cgroup")
CGROUP_ROOT = Path("/sys/fs/cgroup")
WORTH_RELEASING = 2**25

_least_held = 0  # Since memory was last released.
_TRIM_HEAP = getattr(ctypes.CDLL(None), "malloc_trim", None) if sys.platform == "linux" else None


class _MemoryFiles(NamedTuple):
    """Where one version of Linux's control groups keeps a group's memory figures."""

    folder: str
    limits: tuple[str, ...]
    usage: str
    cache_keys: tuple[str, str]


# By the controller's name in /proc/self/cgroup, which is empty in version 2.
_VERSIONS = {
    "": _MemoryFiles("", ("memory.max", "memory.high"), "memory.current", ("active_file", "inactive_file")),
    "memory": _MemoryFiles(
        "memory",
        ("memory.limit_in_bytes",),
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
}


def cores() -> int:
    """The cores that affinity and a container's quota leave."""
    return joblib.cpu_count()


def free_memory() -> int:
    """The bytes that can still be taken before the system, or a container's limit, ends the process."""
    host = psutil.virtual_memory()
    free = host.available
    for group, files in _limited_groups(OWN_CGROUPS, CGROUP_ROOT, host.total):
        with suppress(OSError, ValueError):  # Its figures are hidden from us, or its limit has been lifted.
            free = min(free, _free_in(group, files))
    return free


def release_memory(beyond: int = 0) -> None:
    """Give what has been freed back to the system, if the process holds more than so many bytes.

    Arrow and glibc each keep what is freed, and neither lends it to the other.
    """
    global _least_held
    process = _process(os.getpid())
    held = process.memory_info().rss
    _least_held = min(_least_held, held)
    if beyond and held < max(beyond, _least_held + WORTH_RELEASING):
        return
    pa.default_memory_pool().release_unused()
    if _TRIM_HEAP:
        _TRIM_HEAP(0)
    _least_held = process.memory_info().rss


_process = cache(psutil.Process)


@cache
def _limited_groups(own_groups: Path, root: Path, host_memory: int) -> list[tuple[Path, _MemoryFiles]]:
    """Those with less memory than the host, from the process's own group up to the root."""
    limited = []
    lines = own_groups.read_text().splitlines() if own_groups.exists() else []
    for line in lines:
        _, controller, path = line.split(":", 2)
        if files := _VERSIONS.get(controller):
            own = Path(path.lstrip("/"))
            for level in (own, *own.parents):
                group = root / files.folder / level
                with suppress(OSError, ValueError):  # The group is hidden from us, or has no limit.
                    if _limit_of(group, files) < host_memory:
                        limited.append((group, files))
    return limited


def _limit_of(group: Path, files: _MemoryFiles) -> int:
    """Past `memory.high` a process crawls. In version 1, only the figures show a hidden parent's limit."""
    limits = [(group / name).read_text().strip() for name in files.limits if (group / name).exists()]
    limits.append(_figures_of(group).get("hierarchical_memory_limit", "max"))
    return min(int(limit) for limit in limits if limit != "max")


def _figures_of(group: Path) -> dict[str, str]:
    return dict(line.split() for line in (group / "memory.stat").read_text().splitlines())


def _free_in(group: Path, files: _MemoryFiles) -> int:
    limit = _limit_of(group, files)
    used = int((group / files.usage).read_text())
    figures = _figures_of(group)
    # Cached files count as used, but give way when memory is needed.
    cached = sum(int(figures.get(key, 0)) for key in files.cache_keys)
    return max(limit - used + cached, 0)
