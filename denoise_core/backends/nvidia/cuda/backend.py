"""Starting the back end in this process, which is safe once it has passed its self-test."""

from ....options import Options
from ...protocol import Backend, UnusableError
from ..runtime.backend import GpuBackend
from ..runtime.device import open_device
from ..setup.identity import identify as identify
from .schedule import schedule_network

_OLDEST_ARCHITECTURE = 75


def create(options: Options) -> Backend:
    device = open_device(options.device or 0)
    if device.architecture < _OLDEST_ARCHITECTURE:
        raise UnusableError(
            f"The {device.name} is older than Turing (compute capability 7.5), whose tensor "
            "cores these kernels need. Use the cudnn back end."
        )
    return GpuBackend("cuda", device.name, device, schedule_network, options.thread_count)
