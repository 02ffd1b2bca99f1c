"""A network as cuDNN convolutions, with small kernels for the pixel maths and the pooling.

Nothing is upsampled or concatenated in memory. The convolution of a concatenation is a sum of two,
of which the second takes in the first; that of an upsampled tensor is a transposed convolution.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ....network.graph import ALIGNMENT, INPUT, Network, Shape, align
from ....network.stages import Operand, Stage, fuse
from ..runtime.device import CudaDevice, GpuWork
from ..runtime.kernels import Kernel
from ..runtime.schedule import JOB, WORKSPACE, Launch, Placement, Schedule
from ..runtime.weights import WeightArray, fold_upsampling, pad_channels
from .engines import WORKSPACE_BYTES, Engines
from .operations import Convolution, Role

_KERNELS = Path(__file__).with_name("layers.cu")
_THREADS = 128
# The tensor cores want channels in eights.
_VECTOR = 8
# On a thumbnail any engine will do.
_TUNED_FROM_PIXELS = 256 * 256
_CONTENDERS = 16


@dataclass(frozen=True)
class ConvolutionStep:
    engines: Engines
    convolution: Convolution
    level: int
    tensors: dict[Role, str]

    @property
    def buffers(self) -> tuple[str, ...]:
        return tuple(self.tensors.values())

    def bind(self, device: CudaDevice, placement: Placement) -> GpuWork:
        return self.engines.fastest(
            self.convolution,
            (placement.height >> self.level, placement.width >> self.level),
            {role: placement.addresses[name] for role, name in self.tensors.items()},
            placement.addresses[WORKSPACE],
            _CONTENDERS if placement.height * placement.width >= _TUNED_FROM_PIXELS else 1,
        )


def schedule_network(engines: Engines, network: Network, *, reorders: bool = False) -> Schedule:
    schedule, stages = Schedule(workspace=WORKSPACE_BYTES), fuse(network)
    _add_tensor(schedule, INPUT, network.inputs, 0)
    _add_kernel(schedule, "encode", JOB, INPUT)
    for stage in stages:
        _add_stage(schedule, engines, stage, reorders)
    _add_kernel(schedule, "decode", JOB, stages[-1].output)
    return schedule


def _add_stage(schedule: Schedule, engines: Engines, stage: Stage, reorders: bool) -> None:
    def convolve(operand: Operand, target: str, extras: dict[Role, str]) -> None:
        inputs = schedule.tensors[operand.tensor].channels
        _add_tensor(schedule, target, outputs, stage.level)
        weights = _channels_last(pad_channels(operand.weight, outputs, inputs), operand.upsampled)
        convolution = Convolution(
            inputs,
            outputs,
            taps=weights.shape[1],
            doubles=operand.upsampled,
            adds=Role.ADDEND in extras,
            activates=Role.BIAS in extras,
            reorders=reorders,
        )
        size = convolution.bytes_for_copies(ALIGNMENT >> stage.level, ALIGNMENT >> stage.level)
        schedule.workspace_per_block = max(schedule.workspace_per_block, size)
        tensors = {
            Role.SOURCE: operand.tensor,
            Role.WEIGHTS: schedule.add_constant(weights, np.float16),
            Role.TARGET: target,
        }
        schedule.steps.append(ConvolutionStep(engines, convolution, stage.level, tensors | extras))

    outputs, partial_sum = align(len(stage.bias), _VECTOR), f"{stage.name}:sum"
    bias = {Role.BIAS: schedule.add_constant(pad_channels(stage.bias, outputs), np.float16)}
    match stage.operands:
        case [Operand(upsampled=False) as only]:
            convolve(only, stage.name, bias)
        case [first, Operand(upsampled=False) as second]:
            convolve(first, partial_sum, {})
            convolve(second, stage.name, bias | {Role.ADDEND: partial_sum})
        case [upsampled]:
            # A transposed convolution takes no bias, so an identity convolution follows to add it.
            identity = np.eye(outputs, dtype=np.float32)[..., None, None]
            convolve(upsampled, partial_sum, {})
            convolve(Operand(partial_sum, identity, upsampled=False), stage.name, bias)
        case _:
            raise NotImplementedError("A U-Net concatenates two tensors, and upsamples the first.")
    if stage.pooled:
        _add_tensor(schedule, stage.output, outputs, stage.level + 1)
        _add_kernel(schedule, "pool", stage.name, stage.output)


def _channels_last(weight: WeightArray, upsampled: bool) -> WeightArray:
    # A transposed convolution's filter has its inputs first.
    return np.moveaxis(fold_upsampling(weight).swapaxes(0, 1) if upsampled else weight, 1, -1)


def _add_tensor(schedule: Schedule, name: str, channels: int, level: int) -> None:
    schedule.tensors[name] = Shape(align(channels, _VECTOR), level)


def _add_kernel(schedule: Schedule, function: str, other: str, tensor: str) -> None:
    """Add a kernel launch with a thread for each pixel of `tensor`, or each vector if it pools."""
    shape = schedule.tensors[tensor]
    vectors = shape.channels // _VECTOR
    per_pixel = vectors if function == "pool" else 1
    launch = Launch(
        Kernel(_KERNELS, function, (("VECTORS", vectors),)),
        buffers=(other, tensor),
        level=shape.level,
        grid=lambda height, width: (-(-height * width * per_pixel // _THREADS),),
        threads=_THREADS,
    )
    schedule.steps.append(launch)
