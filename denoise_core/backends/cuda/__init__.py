"""The U-Net in half precision on Quell's own tensor-core kernels. It needs CuPy alone."""

from ...options import Options
from ..gpu.probe import create_if_sound
from ..protocol import Backend


def create(options: Options) -> Backend:
    return create_if_sound("cuda", options.device)
