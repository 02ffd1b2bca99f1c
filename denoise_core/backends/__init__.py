"""Back ends. Enabling the add-on passes through this package, so it imports none of them.

Each has a module with two functions of the options. `create` starts it in this process.
`identify` quickly gives what it would run on, and then whatever else a trial of it depends on.
Both may raise `UnusableError`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ..options import Options

if TYPE_CHECKING:
    from .protocol import Backend

ON_NVIDIA = ("cudnn", "cuda")
ON_TRIAL = (*ON_NVIDIA, "oidn")
"""These rest on other people's libraries and drivers, which may crash or give a wrong picture."""

_MODULES = {
    "reference": ".reference",
    "cpu": ".cpu",
    "cpu16": ".cpu.integers",
    "cudnn": ".nvidia.cudnn.backend",
    "cuda": ".nvidia.cuda.backend",
    "oidn": ".oidn.backend",
}


def module_of(name: str) -> Any:
    return import_module(_MODULES[name], __package__)


def create_backend(name: str, options: Options) -> "Backend":
    """Start a back end in this process, once it is known to be sound."""
    from .protocol import DeviceError, FaultError
    from .trial.verdicts import examine

    if name in ON_TRIAL:
        examine(name, options)
    try:
        backend: Backend = module_of(name).create(options)
    except (DeviceError, MemoryError, ImportError, OSError) as error:
        raise FaultError(f"It cannot start: {error}") from error
    return backend
