"""How many threads this process should run."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """Count the cores that this process may run on, capped by a container's CPU quota."""
    if sys.platform == "linux":
        return min([len(os.sched_getaffinity(0)), *map(math.ceil, _quotas())])
    return os.cpu_count() or 1


def _quotas() -> Iterator[float]:
    """Yield the CPU quota, in cores, of the process's control group and of each one above it."""
    with suppress(OSError):
        for line in os.fsdecode(_MEMBERSHIP.read_bytes()).splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers:
                mount, files = _GROUPS, ["cpu.max"]
            elif "cpu" in controllers.split(","):  # cgroup version 1
                mount, files = _GROUPS / "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
            else:
                continue
            own = PurePosixPath(path.lstrip("/"))
            for group in (own, *own.parents):
                # A container sees only some of the groups. "max" or "-1" means no limit.
                with suppress(OSError):
                    words = b" ".join((mount / group / name).read_bytes() for name in files)
                    quota, period = words.split()
                    if quota.isdigit():
                        yield int(quota) / int(period)
