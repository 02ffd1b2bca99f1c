"""A convolution as a cuDNN operation graph, in the patterns that its precompiled engines take."""

from dataclasses import dataclass
from enum import IntEnum
from math import prod

from . import names
from .api import Cudnn, Descriptor


class Role(IntEnum):
    """The tensors' unique ids. The virtual ones never reach memory."""

    SOURCE = 1
    WEIGHTS = 2
    TARGET = 3
    ADDEND = 4
    BIAS = 5
    VIRTUAL_CONVOLVED = 6
    VIRTUAL_ADDED = 7
    VIRTUAL_BIASED = 8


@dataclass(frozen=True)
class Convolution:
    """One convolution, on half floats with the channels last, summed in single precision."""

    inputs: int
    outputs: int
    taps: int
    doubles: bool = False  # transposed, with a stride of 2: the target has twice the source's sides
    adds: bool = False  # another tensor is added to the result
    activates: bool = False  # then come the bias and ReLU
    # Whether an engine gets workspace to copy the source and the target with their channels first.
    reorders: bool = False

    def shapes(self, height: int, width: int) -> dict[Role, tuple[int, ...]]:
        """Return the shape in memory of each of its tensors, for a target of this size."""
        stride, target = 2 if self.doubles else 1, (height, width, self.outputs)
        first, last = (self.inputs, self.outputs) if self.doubles else (self.outputs, self.inputs)
        return {
            Role.SOURCE: (height // stride, width // stride, self.inputs),
            Role.WEIGHTS: (first, self.taps, self.taps, last),
            Role.TARGET: target,
            Role.ADDEND: target,
            Role.BIAS: (self.outputs,),
        }

    def bytes_for_copies(self, height: int, width: int) -> int:
        """Return the workspace for copies of the source and the target, or 0 without `reorders`."""
        shapes = self.shapes(height, width)
        return 2 * (prod(shapes[Role.SOURCE]) + prod(shapes[Role.TARGET])) * self.reorders


def describe_graph(cudnn: Cudnn, convolution: Convolution, height: int, width: int) -> Descriptor:
    """Describe the convolution to cuDNN as an operation graph, for a target of this size."""

    def tensor(role: Role, count: int, channels: int, rows: int, columns: int) -> Descriptor:
        virtual = role >= Role.VIRTUAL_CONVOLVED
        return cudnn.describe(
            "TENSOR",
            unique_id=role,
            data_type=names.DATA_FLOAT if virtual else names.DATA_HALF,
            dimensions=(count, channels, rows, columns),
            strides=(rows * columns * channels, 1, columns * channels, channels),
            byte_alignment=16,
            is_virtual=virtual,
        )

    def result(role: Role) -> Descriptor:
        return tensor(role, 1, outputs, height, width)

    def pointwise(mode: int, source: Descriptor, target: Descriptor, **other: object) -> Descriptor:
        operations.append(
            cudnn.describe(
                "OPERATION_POINTWISE",
                pw_descriptor=cudnn.describe("POINTWISE", mode=mode, math_prec=names.DATA_FLOAT),
                xdesc=source,
                ydesc=target,
                alpha1=1.0,
                alpha2=1.0,
                **other,
            )
        )
        return target

    inputs, outputs, taps = convolution.inputs, convolution.outputs, convolution.taps
    stride, padding = 2 if convolution.doubles else 1, (taps - 1) // 2
    window = cudnn.describe(
        "CONVOLUTION",
        comp_type=names.DATA_FLOAT,
        conv_mode=names.CROSS_CORRELATION,
        spatial_dims=2,
        pre_paddings=(padding, padding),
        post_paddings=(padding, padding),
        dilations=(1, 1),
        filter_strides=(stride, stride),
    )
    source = tensor(Role.SOURCE, 1, inputs, height // stride, width // stride)
    latest = result(Role.VIRTUAL_CONVOLVED if convolution.activates else Role.TARGET)
    if convolution.doubles:
        kind, ends = "OPERATION_CONVOLUTION_BACKWARD_DATA", {"dy": source, "dx": latest}
        weights = tensor(Role.WEIGHTS, inputs, outputs, taps, taps)
    else:
        kind, ends = "OPERATION_CONVOLUTION_FORWARD", {"x": source, "y": latest}
        weights = tensor(Role.WEIGHTS, outputs, inputs, taps, taps)
    operations = [cudnn.describe(kind, conv_desc=window, w=weights, alpha=1.0, beta=0.0, **ends)]
    if convolution.adds:
        addend = result(Role.ADDEND)
        latest = pointwise(names.POINTWISE_ADD, latest, result(Role.VIRTUAL_ADDED), bdesc=addend)
    if convolution.activates:
        bias = tensor(Role.BIAS, 1, outputs, 1, 1)
        latest = pointwise(names.POINTWISE_ADD, latest, result(Role.VIRTUAL_BIASED), bdesc=bias)
        pointwise(names.POINTWISE_RELU_FWD, latest, result(Role.TARGET))
    return cudnn.describe("OPERATIONGRAPH", ops=operations, handle=cudnn.handle)
