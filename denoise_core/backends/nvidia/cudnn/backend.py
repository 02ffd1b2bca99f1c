"""Starting the back end in this process, which is safe once it has passed its self-test."""

from functools import cache, partial

from ....options import Options
from ...protocol import Backend, UnusableError
from ..runtime.backend import GpuBackend
from ..runtime.device import CudaDevice, open_device
from ..setup import libraries
from ..setup.identity import identify as identify
from .api import Cudnn
from .engines import Engines
from .schedule import schedule_network

# Before Volta, only cuDNN's fallback engines take channels-last tensors without copying them.
_VOLTA = 70
_TURING, _FIRST_ONLY_FROM_TURING = 75, 91100


def create(options: Options) -> Backend:
    device = open_device(options.device or 0)
    engines, version = _open_engines(device)
    scheduler = partial(schedule_network, engines, reorders=device.architecture < _VOLTA)
    hardware = f"{device.name}, cuDNN {version}"
    return GpuBackend("cudnn", hardware, device, scheduler, options.thread_count)


@cache
def _open_engines(device: CudaDevice) -> tuple[Engines, str]:
    """Load cuDNN for a device, and return its engines and its version.

    The result is cached, so that back ends share the engines and their plans.
    """
    try:
        library = libraries.open_cudnn()
    except OSError as error:
        raise UnusableError(f"cuDNN 9 cannot be loaded ({error}). {libraries.INSTALL}") from None
    if device.architecture < _TURING and library.cudnnGetVersion() >= _FIRST_ONLY_FROM_TURING:
        raise UnusableError(
            f"The {device.name} needs cuDNN 9.10: install nvidia-cudnn-cu12==9.10.2.21."
        )
    with device.lock, device.selected():
        cudnn = Cudnn(library)
    version = f"{cudnn.version // 10000}.{cudnn.version // 100 % 100}.{cudnn.version % 100}"
    return Engines(cudnn, device), version
