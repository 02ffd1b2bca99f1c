"""The network as Winograd convolutions in C, on all cores. `docs/cpu.md` explains the design."""

from ...options import Options
from .backend import Cpu
from .library import instruction_sets, load_kernel


def create(options: Options) -> Cpu:
    instruction_set, threads = _instruction_set(options), options.thread_count
    budget = options.max_memory and options.max_memory * 1e6
    return Cpu(load_kernel(instruction_set), identify(options)[0], threads, budget)


def identify(options: Options) -> tuple[str]:
    threads = options.thread_count
    return (f"{threads} thread{'s' * (threads > 1)}, {_instruction_set(options)}",)


def _instruction_set(options: Options) -> str:
    return instruction_sets()[0] if options.instruction_set == "auto" else options.instruction_set
