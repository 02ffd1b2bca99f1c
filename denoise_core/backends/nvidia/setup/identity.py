"""Quickly identifying the GPU, driver and libraries that an NVIDIA self-test depends on.

If one is missing, the error says which.
"""

from ....errors import QuellError
from ....options import Options
from ...protocol import UnusableError
from ...selection.devices import find_device
from . import driver, libraries


def identify(options: Options) -> tuple[object, ...]:
    try:
        found, index = driver.find_driver(), options.device or 0
    except QuellError as error:
        raise UnusableError(str(error)) from None
    if index >= len(found.gpus):
        raise UnusableError(f"The {find_device(index).name} is not an NVIDIA GPU.")
    if not libraries.has_cupy():
        raise UnusableError(f"CuPy is not installed. {libraries.INSTALL}")
    gpu = found.gpus[index]
    return gpu.name, gpu, found.cuda, libraries.versions(), libraries.own_folder()
