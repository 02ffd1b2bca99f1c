"""Starting the back end in this process, which is safe once it has passed its trial."""

from ..gpu.backend import GpuBackend
from ..gpu.device import open_device
from ..protocol import Backend, UnusableError
from .schedule import schedule_network

_OLDEST_ARCHITECTURE = 75


def start(index: int) -> Backend:
    device = open_device(index)
    if device.architecture < _OLDEST_ARCHITECTURE:
        raise UnusableError(
            f"The {device.name} is older than Turing (compute capability 7.5), whose tensor "
            "cores these kernels need. Use the cudnn back end."
        )
    return GpuBackend("cuda", device.name, device, schedule_network)
