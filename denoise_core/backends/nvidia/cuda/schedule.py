"""A network as launches of the one kernel template: a launch for each stage, and nothing else."""

from pathlib import Path

import numpy as np

from ....network.graph import INPUT, Network, Shape, align
from ....network.stages import Stage, fuse
from ..runtime.kernels import Kernel
from ..runtime.schedule import JOB, NOTHING, Launch, Schedule
from .weights import CHUNK, GROUP, pack_biases, pack_weights

_TEMPLATE = Path(__file__).with_name("convolve.cu")
_THREADS = 128
_TILE_COLUMNS = 32


def schedule_network(network: Network) -> Schedule:
    schedule, stages = Schedule(), fuse(network)
    for name in (INPUT, *(stage.output for stage in stages[:-1])):
        shape = network.shapes[name]
        schedule.tensors[name] = Shape(align(shape.channels, CHUNK), shape.level)
    for stage in stages:
        launch = _launch(schedule, stage, encodes=stage is stages[0], decodes=stage is stages[-1])
        schedule.steps.append(launch)
    return schedule


def _launch(schedule: Schedule, stage: Stage, *, encodes: bool, decodes: bool) -> Launch:
    # More than 6 rows of 4 groups spill registers. Small tensors need lower tiles to fill the GPU.
    rows, groups = 6 if stage.level < 3 else 4, 1 if decodes else 4
    slices = -(-len(stage.bias) // (groups * GROUP))
    first, *second = stage.operands
    assert len(second) <= 1, "a U-Net concatenates two tensors"
    assert not any(operand.upsampled for operand in second), "and upsamples the first"
    macros = {
        "FIRST_CHUNKS": schedule.tensors[first.tensor].channels // CHUNK,
        "SECOND_CHUNKS": sum(schedule.tensors[each.tensor].channels for each in second) // CHUNK,
        "OUTPUT_CHUNKS": -(-len(stage.bias) // CHUNK),
        "UPSAMPLES": first.upsampled,
        "POOLS": stage.pooled,
        "ENCODES": encodes,
        "DECODES": decodes,
        "ROWS": rows,
        "GROUPS": groups,
    }
    operands = [NOTHING] * 4
    for index, operand in enumerate(stage.operands):
        weights = schedule.add_constant(pack_weights(operand, groups), np.float16)
        operands[2 * index : 2 * index + 2] = operand.tensor, weights
    biases = schedule.add_constant(pack_biases(stage.bias, groups), np.float32)
    return Launch(
        Kernel(_TEMPLATE, "convolve", tuple(macros.items())),
        buffers=(JOB, *operands, biases, NOTHING if decodes else stage.output),
        level=stage.level,
        grid=lambda height, width: (slices * -(-width // _TILE_COLUMNS), -(-height // (2 * rows))),
        threads=_THREADS,
    )
