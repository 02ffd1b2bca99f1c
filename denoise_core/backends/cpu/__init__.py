"""The network as Winograd convolutions in C, on all cores. `docs/cpu.md` explains the design."""

import os
import sys

from ...options import Options
from .backend import Cpu
from .library import instruction_sets, load_kernel


def usable_cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def create(options: Options) -> Cpu:
    wanted = options.instruction_set
    instruction_set = instruction_sets()[0] if wanted == "auto" else wanted
    threads = options.threads or usable_cores()
    hardware = f"{threads} thread{'s' * (threads > 1)}, {instruction_set}"
    budget = options.max_memory and options.max_memory * 1e6
    return Cpu(load_kernel(instruction_set), hardware, threads, budget)
