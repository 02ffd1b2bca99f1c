"""Choosing the back end: the one that was named, or the fastest that passes its self-test."""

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
    """The hardware that it runs on; or, if it cannot run, why and what to do."""
    seconds: float | None = None
    """The time for one run of the quality's network at 1080p, if it has been timed."""
    is_fault: bool = False


def create_backend(name: str, options: Options) -> Backend:
    """Start a back end in this process. An external one must pass its self-test first."""
    options = on_fastest_gpu(options) if name == "oidn" else options
    if name in EXTERNAL:
        self_test.run(name, options)
    try:
        return module_of(name).create(options)
    except (DeviceError, MemoryError, ImportError, OSError) as error:
        raise FaultError(f"It cannot start: {error}") from error


def rank(options: Options) -> tuple[list[str], list[BackendStatus]]:
    """Return the back ends in the order to try them, and the status of those that cannot run."""
    if options.backend != "auto":
        return [options.backend], []
    rivals = [_status(name, options) for name in _rivals(options)]
    sound = [each for each in rivals if each.usable]
    unusable = [each for each in rivals if not each.usable]
    kernel = "cpu16" if integers.is_faster(options) else "cpu"
    # The CPU kernel needs no check. Its self-test runs only to time it against the others.
    if sound:
        return [each.name for each in fastest_first([*sound, _status(kernel, options)])], unusable
    if machine.gpu_drivers() and not location.find_library():
        # A GPU goes unused because the library is missing, so the user should be warned.
        unusable = [s._replace(is_fault=True) if s.name == "oidn" else s for s in unusable]
    return [kernel], unusable


def on_fastest_gpu(options: Options) -> Options:
    """Return the options with `device` set to the GPU on which `oidn` is fastest.

    They stay as they are if a device is set, or there are not several models of GPU. The library's
    own first choice will not do: it follows the driver's order, which may put built-in graphics
    first.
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
    """Return the back end that denoising would start on, or None if none can run."""
    order, _ = rank(options)
    return next((name for name in order if _status(name, options).usable), None)


def statuses(options: Options) -> list[BackendStatus]:
    """Return the status of every back end. Any untested one is tested, which takes seconds."""
    return [_status(name, options) for name in OPTIONS["backend"].choices if name != "auto"]


def fastest_first(found: list[BackendStatus]) -> list[BackendStatus]:
    return sorted(found, key=_slowness)


def _slowness(status: BackendStatus) -> tuple[bool, float]:
    return not status.usable, status.seconds or float("inf")


def _status(name: str, options: Options) -> BackendStatus:
    if name == "reference":  # `auto` never chooses it, and it is too slow to be timed.
        return BackendStatus(name, True, create_backend(name, options).hardware)
    options = on_fastest_gpu(options) if name == "oidn" else options
    try:
        return BackendStatus(name, True, *self_test.run(name, options))
    except UnusableError as error:
        # Quell's own kernel may have failed its test only because no child process could start.
        if name not in EXTERNAL:
            with suppress(UnusableError):
                return BackendStatus(name, True, create_backend(name, options).hardware)
        return BackendStatus(name, False, str(error), is_fault=isinstance(error, FaultError))


def _rivals(options: Options) -> list[str]:
    """Return the back ends that might be faster than the CPU kernel.

    On a machine with neither a GPU nor AMX, no child process is started to find out.
    """
    on_nvidia, amx = bool(devices.nvidia_gpus()), library.has_amx()
    if not (on_nvidia or amx or machine.gpu_drivers()):
        return []
    rivals = list(EXTERNAL) if on_nvidia else ["oidn"]
    with suppress(UnusableError):  # If `oidn` cannot run, its status will say why.
        if devices.oidn_device(options.device).type == DeviceType.CPU and not amx:
            rivals.remove("oidn")
    return rivals
