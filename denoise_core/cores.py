"""How many threads this process should run."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """The cores that it may run on, or fewer if a container grants it the time of fewer."""
    if sys.platform == "linux":
        return min([len(os.sched_getaffinity(0)), *map(math.ceil, _quotas())])
    return os.cpu_count() or 1


def _quotas() -> Iterator[float]:
    """In cores. The quota of every control group above the process's own binds it too."""
    with suppress(OSError):
        for line in os.fsdecode(_MEMBERSHIP.read_bytes()).splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers:
                mount, files = _GROUPS, ["cpu.max"]
            elif "cpu" in controllers.split(","):  # version 1
                mount, files = _GROUPS / "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
            else:
                continue
            own = PurePosixPath(path.lstrip("/"))
            for group in (own, *own.parents):
                # A container sees only some of the groups, and no limit reads "max" or "-1".
                with suppress(OSError):
                    words = b" ".join((mount / group / name).read_bytes() for name in files)
                    quota, period = words.split()
                    if quota.isdigit():
                        yield int(quota) / int(period)
