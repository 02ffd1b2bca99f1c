"""Starting the back end in this process, which is safe once it has passed its trial."""

from functools import partial

from ..gpu import libraries
from ..gpu.backend import GpuBackend
from ..gpu.device import open_device
from ..protocol import Backend, UnusableError
from .api import Cudnn
from .engines import Engines
from .schedule import schedule_network


def start(index: int) -> Backend:
    device = open_device(index)
    try:
        library = libraries.open_cudnn()
    except OSError as error:
        raise UnusableError(f"cuDNN 9 cannot be loaded ({error}). {libraries.INSTALL}") from None
    with device.selected():
        cudnn = Cudnn(library)
    version = f"{cudnn.version // 10000}.{cudnn.version // 100 % 100}.{cudnn.version % 100}"
    scheduler = partial(schedule_network, Engines(cudnn, device))
    return GpuBackend("cudnn", f"{device.name}, cuDNN {version}", device, scheduler)
