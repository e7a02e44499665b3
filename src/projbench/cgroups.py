"""The cores and memory that this process may use: a container's, where the host has more."""

from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

_MEMBERSHIP, _ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# The limit, the usage and the prefix in memory.stat, in versions 2 and 1.
_MEMORY_FILES = [
    ("memory.max", "memory.current", ""),
    ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
]


def cpu_quota() -> float:
    """In cores; infinite if there is none."""
    quotas = [float("inf")]
    for folder in _groups("cpu"):
        names = "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"
        found = [word for name in names for word in _words(folder / name)]
        if found and found[0].isdigit():
            quotas.append(int(found[0]) / int(found[1]))
    return min(quotas)


def total_memory() -> int:
    return min([psutil.virtual_memory().total, *(limit for limit, _, _ in _memory_limits())])


def free_memory() -> int:
    free = [psutil.virtual_memory().available]
    for limit, usage, prefix in _memory_limits():
        words = _words(usage.with_name("memory.stat"))
        stat = dict(zip(words[::2], map(int, words[1::2]), strict=True))
        reclaimable = sum(stat.get(f"{prefix}{kind}_file", 0) for kind in ("active", "inactive"))
        free.append(limit - int(usage.read_text()) + reclaimable)
    return min(free)


@cache
def _memory_limits() -> list[tuple[int, Path, str]]:
    return [
        (int(limit), folder / usage, prefix)
        for folder in _groups("memory")
        for name, usage, prefix in _MEMORY_FILES
        for limit in _words(folder / name)
        if limit.isdigit() and int(limit) < psutil.virtual_memory().total
    ]


def _groups(controller: str) -> list[Path]:
    """This process's cgroup and those above it, each of whose limits holds."""
    folders = []
    for _, names, path in (line.split(":", 2) for line in _words(_MEMBERSHIP) if ":" in line):
        if not names or controller in names.split(","):
            own = Path(path.lstrip("/"))
            folders += [_ROOT / names / place for place in (own, *own.parents)]
    return folders


def _words(path: Path) -> list[str]:
    with suppress(OSError):
        return path.read_text().split()
    return []
