"""The U-Net in half precision through cuDNN's graph API."""

from ...options import Options
from ..gpu.probe import create_if_sound
from ..protocol import Backend


def create(options: Options) -> Backend:
    return create_if_sound("cudnn", options.device)
