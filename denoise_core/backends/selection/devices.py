"""The machine's devices, numbered as the `device` option counts them."""

from contextlib import suppress
from typing import NamedTuple

from ...errors import QuellError
from ..nvidia.setup import driver
from ..oidn import api
from ..oidn.api import DeviceType, PhysicalDevice
from ..protocol import FaultError, UnusableError
from . import probe


class ListedDevice(NamedTuple):
    name: str
    in_oidn: PhysicalDevice | None = None
    """The device as Open Image Denoise lists it, or None if that does not support it."""

    @property
    def is_gpu(self) -> bool:
        return self.in_oidn is None or self.in_oidn.type != DeviceType.CPU


def list_devices() -> list[ListedDevice]:
    """List NVIDIA's GPUs in CUDA's order, then the GPUs of other makers, then the processor."""
    devices = [ListedDevice(name) for name in nvidia_gpus()]
    with suppress(UnusableError):
        for physical in sorted(_oidn_devices(), key=lambda each: each.type == DeviceType.CPU):
            # Open Image Denoise lists cards of one model in CUDA's order.
            twin, device = ListedDevice(physical.name), ListedDevice(physical.name, physical)
            if physical.type == DeviceType.CUDA and twin in devices:
                devices[devices.index(twin)] = device
            else:
                devices.append(device)
    return devices


def nvidia_gpus() -> list[str]:
    try:
        return [gpu.name for gpu in driver.find_driver().gpus]
    except QuellError:
        return []


def find_device(number: int) -> ListedDevice:
    devices = list_devices()
    if number >= len(devices):
        listed = ", ".join(f"{index} ({device.name})" for index, device in enumerate(devices))
        way_out = f"Set device to one of: {listed}." if devices else "Leave device unset."
        raise FaultError(f"There is no GPU {number}. {way_out}")
    return devices[number]


def oidn_device(number: int | None) -> PhysicalDevice:
    """Return the device that the `device` option means, or the library's first if that is unset."""
    supported = _oidn_devices()
    if not supported:
        raise UnusableError("Open Image Denoise supports no device of this machine.")
    if number is None:
        return supported[0]
    device = find_device(number)
    if device.in_oidn is None:
        raise UnusableError(f"Open Image Denoise does not support the {device.name}.")
    return device.in_oidn


def _oidn_devices() -> list[PhysicalDevice]:
    """List Open Image Denoise's devices in a child process, as that starts every GPU's driver."""
    listed = probe.ask(api.library_stamp(), "backends.selection.devices")
    return [PhysicalDevice(*each) for each in listed]


def main() -> None:
    probe.reply(api.list_physical_devices)
