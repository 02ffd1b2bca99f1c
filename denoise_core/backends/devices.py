"""The list that the `device` option counts in."""

from contextlib import suppress
from dataclasses import dataclass, replace

from ..errors import QuellError
from .nvidia.setup import driver
from .oidn.api import DeviceType, PhysicalDevice
from .oidn.survey import physical_devices
from .protocol import FaultError, UnusableError


@dataclass(frozen=True)
class Device:
    name: str
    in_oidn: PhysicalDevice | None = None
    """None if Open Image Denoise does not support it."""

    @property
    def is_gpu(self) -> bool:
        return self.in_oidn is None or self.in_oidn.type != DeviceType.CPU


def list_devices() -> list[Device]:
    """NVIDIA's GPUs with CUDA's numbers, then the GPUs of other makers, then the processor."""
    devices = [Device(name) for name in nvidia_gpus()]
    with suppress(UnusableError):
        for physical in sorted(physical_devices(), key=lambda each: each.type == DeviceType.CPU):
            # Open Image Denoise lists cards of one model in CUDA's order.
            twin = Device(physical.name)
            if physical.type == DeviceType.CUDA and twin in devices:
                devices[devices.index(twin)] = replace(twin, in_oidn=physical)
            else:
                devices.append(Device(physical.name, physical))
    return devices


def nvidia_gpus() -> list[str]:
    try:
        return [gpu.name for gpu in driver.find_driver().gpus]
    except QuellError:
        return []


def find_device(number: int) -> Device:
    devices = list_devices()
    if number >= len(devices):
        listed = ", ".join(f"{index} ({device.name})" for index, device in enumerate(devices))
        way_out = f"Set device to one of: {listed}." if devices else "Leave device unset."
        raise FaultError(f"There is no GPU {number}. {way_out}")
    return devices[number]
