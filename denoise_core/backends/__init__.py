"""Back ends. Enabling the add-on passes through this package, so it imports none of them.

Each has a module with two functions of the options. `create` starts it in this process.
`identify` quickly gives what it would run on, and then whatever else its self-test depends on.
Both may raise `UnusableError`.
"""

from importlib import import_module
from types import ModuleType

ON_NVIDIA = ("cudnn", "cuda")
EXTERNAL = (*ON_NVIDIA, "oidn")
"""The back ends that rely on others' libraries and drivers, which may crash or give bad pixels."""

_MODULES = {
    "reference": ".reference",
    "cpu": ".cpu",
    "cpu16": ".cpu.integers",
    "cudnn": ".nvidia.cudnn.backend",
    "cuda": ".nvidia.cuda.backend",
    "oidn": ".oidn.backend",
}


def module_of(name: str) -> ModuleType:
    return import_module(_MODULES[name], __package__)
