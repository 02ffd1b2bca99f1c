"""Which back end runs: the one that was named, or the sound one that is fastest at the quality."""

from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from ...options import OPTIONS, Options
from .. import EXTERNAL, module_of
from ..cpu import integers, library
from ..oidn import location
from ..oidn.api import DeviceType
from ..protocol import Backend, DeviceError, FaultError, UnusableError
from . import devices, machine, self_test


class BackendStatus(NamedTuple):
    name: str
    usable: bool
    text: str
    """What it runs on; or why it cannot run, and what to do."""
    seconds: float | None = None
    """For one run of the quality's network at 1080p, if it has been timed."""
    is_fault: bool = False


def create_backend(name: str, options: Options) -> Backend:
    """Start a back end in this process, once it is known to be sound."""
    options = on_fastest_gpu(options) if name == "oidn" else options
    if name in EXTERNAL:
        self_test.run(name, options)
    try:
        return module_of(name).create(options)
    except (DeviceError, MemoryError, ImportError, OSError) as error:
        raise FaultError(f"It cannot start: {error}") from error


def rank(options: Options) -> tuple[list[str], list[BackendStatus]]:
    """The back ends to use, each if those before it fail; and the rivals that cannot run."""
    if options.backend != "auto":
        return [options.backend], []
    rivals = [_status(name, options) for name in _rivals(options)]
    sound = [each for each in rivals if each.usable]
    unusable = [each for each in rivals if not each.usable]
    kernel = "cpu16" if integers.is_faster(options) else "cpu"
    if sound:  # The kernel is trusted as it is. Its self-test only times it against a rival.
        return [each.name for each in fastest_first([*sound, _status(kernel, options)])], unusable
    if machine.gpu_drivers() and not location.find_library():
        # A GPU goes unused for want of a library.
        unusable = [s._replace(is_fault=True) if s.name == "oidn" else s for s in unusable]
    return [kernel], unusable


def on_fastest_gpu(options: Options) -> Options:
    """With a device for `oidn`, if that is unset and there are GPUs of several models.

    The library orders one maker's GPUs as their driver does, which may put built-in graphics first.
    """
    if options.device is not None:
        return options
    models: dict[str, Options] = {}
    for number, device in enumerate(devices.list_devices()):
        if device.in_oidn and device.is_gpu:
            models.setdefault(device.name, replace(options, device=number))
    if len(models) < 2:
        return options
    return min(models.values(), key=lambda each: _slowness(_status("oidn", each)))


def chosen(options: Options) -> str | None:
    """The back end that a denoise would start on, if any can run."""
    order, _ = rank(options)
    return next((name for name in order if _status(name, options).usable), None)


def statuses(options: Options) -> list[BackendStatus]:
    """Of every back end. Those that have had no self-test get one, which takes seconds."""
    return [_status(name, options) for name in OPTIONS["backend"].choices if name != "auto"]


def fastest_first(found: list[BackendStatus]) -> list[BackendStatus]:
    return sorted(found, key=_slowness)


def _slowness(status: BackendStatus) -> tuple[bool, float]:
    return not status.usable, status.seconds or float("inf")


def _status(name: str, options: Options) -> BackendStatus:
    if name == "reference":  # It is no rival, and too slow to be timed.
        return BackendStatus(name, True, create_backend(name, options).hardware)
    options = on_fastest_gpu(options) if name == "oidn" else options
    try:
        return BackendStatus(name, True, *self_test.run(name, options))
    except UnusableError as error:
        if name not in EXTERNAL:  # It may have failed only for want of a child process.
            with suppress(UnusableError):
                return BackendStatus(name, True, create_backend(name, options).hardware)
        return BackendStatus(name, False, str(error), is_fault=isinstance(error, FaultError))


def _rivals(options: Options) -> list[str]:
    """Those that might beat the kernel. With a plain processor, no child is started to tell."""
    on_nvidia, amx = bool(devices.nvidia_gpus()), library.has_amx()
    if not (on_nvidia or amx or machine.gpu_drivers()):
        return []
    rivals = list(EXTERNAL) if on_nvidia else ["oidn"]
    with suppress(UnusableError):  # Its status will say why.
        if devices.oidn_device(options.device).type == DeviceType.CPU and not amx:
            rivals.remove("oidn")
    return rivals
