"""Where the CPU back end's time goes, stage by stage."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from timeit import repeat

import numpy as np

from ..backends.cpu.backend import Cpu
from ..backends.cpu.integers import is_faster
from ..backends.protocol import Image
from ..filter.recipes import color_recipe
from ..filter.runner import Runner
from ..monitor import QUIET
from ..network.graph import Network
from ..network.stages import Stage, fuse
from ..options import Options

_EXERCISE_ROUNDS = 5_000_000


@dataclass(frozen=True)
class LayerTime:
    name: str
    seconds: float
    share_of_peak: float
    """The layer's essential multiply-adds per second, as a share of the processor's peak.

    The peak is measured with floats, so the integer kernel may exceed 1.
    """


def color_network(runner: Runner, images: list[Image]) -> tuple[Network, Callable[[], None]]:
    """Return the runner's colour network, and a function that runs it on the images.

    The images are uploaded to the back end beforehand, so that timing the function leaves that out.
    """
    backend = runner.backend
    recipe = color_recipe(runner, replace(runner.options, input_scale=1), guides=2)
    sources, target = list(map(backend.upload, images)), backend.empty(images[0].shape)

    def run() -> None:
        with backend.working():
            recipe.apply(runner, sources, QUIET, target)

    return recipe.network, run


def measure_peak(cpu: Cpu) -> float:
    """Measure peak multiply-adds a second on all threads, with no memory traffic. Best of five."""
    rates = []
    with ThreadPoolExecutor(cpu.threads) as pool:
        for _ in range(5):
            start = time.perf_counter()
            done = sum(pool.map(cpu.kernel.quell_exercise, [_EXERCISE_ROUNDS] * cpu.threads))
            rates.append(done / (time.perf_counter() - start))
    return max(rates)


def time_layers(options: Options, size: tuple[int, int]) -> tuple[float, list[LayerTime]]:
    """Return the CPU's peak multiply-adds a second, and the time of each colour network stage."""
    integers = options.backend == "cpu16" or (options.backend == "auto" and is_faster(options))
    runner = Runner(replace(options, backend="cpu16" if integers else "cpu"))
    cpu = runner.backend
    assert isinstance(cpu, Cpu)
    images = list(np.random.default_rng(0).random((3, *size, 3), np.float32))
    network, run = color_network(runner, images)
    seconds_a_tick = repeat(run, number=1, repeat=2)[-1] / sum(cpu.stage_ticks.values())

    peak = measure_peak(cpu)
    *convolutions, last = fuse(network)
    costs = {stage.name: _winograd_cost(stage) for stage in convolutions}
    costs[last.name] = last.operands[0].weight.size
    return peak, [
        LayerTime(name, seconds, costs.get(name, 0) * size[0] * size[1] / (seconds * peak))
        for name, ticks in cpu.stage_ticks.items()
        if (seconds := ticks * seconds_a_tick)
    ]


def _winograd_cost(stage: Stage) -> float:
    """Return a stage's multiply-adds for each pixel of the image, with Winograd convolution."""
    a_tile = sum(each.weight.size / 9 * (25 if each.upsampled else 36) for each in stage.operands)
    return a_tile / (16 << 2 * stage.level)
