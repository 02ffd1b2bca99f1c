"""The network as Winograd convolutions in C, on all cores: see `docs/dev/cpu-kernel.md`."""

from ...options import Options
from . import abi
from .backend import Cpu
from .library import instruction_sets, load_kernel


def create(options: Options) -> Cpu:
    return start(options, abi.FLOATS)


def start(options: Options, products: int) -> Cpu:
    kernel, budget = load_kernel(instruction_set(options)), options.max_memory
    return Cpu(
        kernel, products, identify(options)[0], options.thread_count, budget and budget * 1e6
    )


def identify(options: Options) -> tuple[str]:
    threads = options.thread_count
    return (f"{threads} thread{'s' * (threads > 1)}, {instruction_set(options)}",)


def instruction_set(options: Options) -> str:
    return instruction_sets()[0] if options.instruction_set == "auto" else options.instruction_set
