"""Starting the back end in this process, which is safe once it has passed its trial."""

from functools import cache, partial

from ..gpu import libraries
from ..gpu.backend import GpuBackend
from ..gpu.device import Device, open_device
from ..protocol import Backend, UnusableError
from .api import Cudnn
from .engines import Engines
from .schedule import schedule_network


def start(index: int) -> Backend:
    device = open_device(index)
    engines, version = _open_engines(device)
    scheduler = partial(schedule_network, engines)
    return GpuBackend("cudnn", f"{device.name}, cuDNN {version}", device, scheduler)


@cache
def _open_engines(device: Device) -> tuple[Engines, str]:
    """Back ends share them, and with them the plans. Also returns cuDNN's version."""
    try:
        library = libraries.open_cudnn()
    except OSError as error:
        raise UnusableError(f"cuDNN 9 cannot be loaded ({error}). {libraries.INSTALL}") from None
    with device.lock, device.selected():
        cudnn = Cudnn(library)
    version = f"{cudnn.version // 10000}.{cudnn.version // 100 % 100}.{cudnn.version % 100}"
    return Engines(cudnn, device), version
