"""Open Image Denoise's C interface through ctypes. Names and numbers are those of its oidn.h."""

import ctypes
import weakref
from collections.abc import Callable
from ctypes import POINTER, c_bool, c_char_p, c_double, c_float, c_int, c_size_t, c_void_p
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ..protocol import DeviceError, FaultError, Image, UnusableError
from ..windows import expose_dlls
from . import location

QUALITIES = {"fast": 4, "balanced": 5, "high": 6}

MAJOR_VERSION = 2
"""The major version known to run Quell's weights. Version 3 is announced with another network."""

_OUT_OF_MEMORY, _CANCELLED = 4, 6
_ON_HOST, _ON_DEVICE = 1, 2
_Monitor = ctypes.CFUNCTYPE(c_bool, c_void_p, c_double)

# The C types of each function: its result, and then its arguments.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "GetNumPhysicalDevices": (c_int,),
    "GetPhysicalDeviceInt": (c_int, c_int, c_char_p),
    "GetPhysicalDeviceString": (c_char_p, c_int, c_char_p),
    "NewDevice": (c_void_p, c_int),
    "NewDeviceByID": (c_void_p, c_int),
    "SetDeviceBool": (None, c_void_p, c_char_p, c_bool),
    "SetDeviceInt": (None, c_void_p, c_char_p, c_int),
    "GetDeviceInt": (c_int, c_void_p, c_char_p),
    "GetDeviceError": (c_int, c_void_p, POINTER(c_char_p)),
    "CommitDevice": (None, c_void_p),
    "ReleaseDevice": (None, c_void_p),
    "NewBufferWithStorage": (c_void_p, c_void_p, c_size_t, c_int),
    "NewSharedBuffer": (c_void_p, c_void_p, c_void_p, c_size_t),
    "WriteBuffer": (None, c_void_p, c_size_t, c_size_t, c_void_p),
    "ReadBuffer": (None, c_void_p, c_size_t, c_size_t, c_void_p),
    "ReleaseBuffer": (None, c_void_p),
    "NewFilter": (c_void_p, c_void_p, c_char_p),
    "SetFilterImage": (None, c_void_p, c_char_p, c_void_p, c_int, *[c_size_t] * 5),
    "SetSharedFilterData": (None, c_void_p, c_char_p, c_char_p, c_size_t),
    "SetFilterBool": (None, c_void_p, c_char_p, c_bool),
    "SetFilterInt": (None, c_void_p, c_char_p, c_int),
    "SetFilterFloat": (None, c_void_p, c_char_p, c_float),
    "SetFilterProgressMonitorFunction": (None, c_void_p, _Monitor, c_void_p),
    "CommitFilter": (None, c_void_p),
    "ExecuteFilter": (None, c_void_p),
    "ReleaseFilter": (None, c_void_p),
}


class DeviceType(IntEnum):
    CPU = 1
    SYCL = 2
    CUDA = 3
    HIP = 4
    METAL = 5


class PhysicalDevice(NamedTuple):
    id: int
    type: int
    name: str


def library_path() -> str:
    if path := location.find_library():
        return path
    raise UnusableError(location.why_missing())


def library_stamp() -> tuple[str, int]:
    """Return the library's path and modification time, which change when the library does."""
    path = Path(library_path())
    return str(path), path.stat().st_mtime_ns if path.is_file() else 0


@cache
def _open_library(path: str) -> ctypes.CDLL:
    def declare(*names: str) -> None:
        for name in names:
            function, (result, *arguments) = getattr(library, f"oidn{name}"), _SIGNATURES[name]
            function.restype, function.argtypes = result, arguments

    # The library does not look beside itself for what its devices need: TBB, and Intel's SYCL.
    expose_dlls(Path(path).parent)
    try:
        library = ctypes.CDLL(path)
        declare("NewDevice", "GetDeviceInt", "ReleaseDevice")
        if device := library.oidnNewDevice(0):  # The version can only be read from a device.
            major = library.oidnGetDeviceInt(device, b"versionMajor")
            library.oidnReleaseDevice(device)
            if major != MAJOR_VERSION:
                raise UnusableError(
                    f"This is Open Image Denoise {major}, and Quell needs version {MAJOR_VERSION}."
                )
        declare(*_SIGNATURES)
    except (OSError, AttributeError) as error:
        # If the system has no library of this name, it has another version, which is no fault.
        kind = UnusableError if path == location.FILE_NAME else FaultError
        raise kind(f"Open Image Denoise 2 cannot be loaded from {path}: {error}") from None
    return library


def list_physical_devices() -> list[PhysicalDevice]:
    """List the devices, roughly the fastest first. This starts the driver of every GPU."""
    library = _open_library(library_path())
    return [
        PhysicalDevice(
            index,
            library.oidnGetPhysicalDeviceInt(index, b"type"),
            library.oidnGetPhysicalDeviceString(index, b"name").decode(errors="replace").strip(),
        )
        for index in range(library.oidnGetNumPhysicalDevices())
    ]


class Device:
    """An open device. Like buffers and filters, it is released with the last reference to it."""

    def __init__(self, physical: PhysicalDevice, threads: int) -> None:
        if physical not in list_physical_devices():
            raise FaultError(f"The {physical.name} is no longer where it was. Run: quell doctor")
        self.library, self.is_cpu = _open_library(library_path()), physical.type == DeviceType.CPU
        # Apple's GPUs share main memory. With device storage, each copy would go through another
        # buffer.
        self.storage = _ON_HOST if physical.type == DeviceType.METAL else _ON_DEVICE
        self.handle: int | None = None
        self.handle = self.create(self, "Device", "NewDeviceByID", physical.id)
        if self.is_cpu:
            self.call("SetDeviceInt", self.handle, b"numThreads", threads)
            # By default the library pins its threads to the first cores, whatever else runs there.
            self.call("SetDeviceBool", self.handle, b"setAffinity", False)
        self.call("CommitDevice", self.handle)

    @property
    def version(self) -> str:
        parts = (b"versionMajor", b"versionMinor", b"versionPatch")
        return ".".join(str(self.call("GetDeviceInt", self.handle, part)) for part in parts)

    def call(self, function: str, *arguments: object) -> Any:
        result, message = getattr(self.library, f"oidn{function}")(*arguments), c_char_p()
        code = self.library.oidnGetDeviceError(self.handle, message)
        if code and code != _CANCELLED:
            text = (message.value or b"an unknown error").decode(errors="replace")
            kind = MemoryError if code == _OUT_OF_MEMORY else DeviceError
            raise kind(f"Open Image Denoise reports: {text}.")
        return result

    def create(self, owner: object, kind: str, function: str, *arguments: object) -> int:
        """Call a function that creates a handle, and release that handle when `owner` is freed."""
        handle: int = self.call(function, *arguments)
        release = weakref.finalize(owner, getattr(self.library, f"oidnRelease{kind}"), handle)
        # At exit the driver may be gone already, and takes everything with it anyway.
        release.atexit = False
        return handle


class Buffer:
    """Memory on the device. Images that go in or out are contiguous."""

    def __init__(self, device: Device, size: int, shared: Image | None = None) -> None:
        """Allocate `size` bytes on the device or, on the CPU, use the array `shared`."""
        self._device, self.size, self._shared = device, size, shared
        if shared is None:
            new = "NewBufferWithStorage", device.handle, size, device.storage
        else:
            new = "NewSharedBuffer", device.handle, shared.ctypes.data, size
        self.handle = device.create(self, "Buffer", *new)

    def write(self, image: Image) -> None:
        if image is not self._shared:
            self._device.call("WriteBuffer", self.handle, 0, image.nbytes, image.ctypes.data)

    def read(self, image: Image) -> None:
        if image is not self._shared:
            self._device.call("ReadBuffer", self.handle, 0, image.nbytes, image.ctypes.data)


class Filter:
    def __init__(self, device: Device, kind: str) -> None:
        self._device = device
        self._borrowed: dict[str, object] = {}
        self._handle = device.create(self, "Filter", "NewFilter", device.handle, kind.encode())

    def set_image(self, name: str, buffer: Buffer, shape: tuple[int, ...], channels: int) -> None:
        """Give the filter an image: the first `channels` channels of the floats in the buffer."""
        height, width, stored = shape
        self._borrowed[name] = buffer
        # The formats of floats are numbered by their channels.
        layout = channels, width, height, 0, 4 * stored, 4 * stored * width
        self._call("SetFilterImage", name.encode(), buffer.handle, *layout)

    def set_weights(self, tza: bytes) -> None:
        self._borrowed["weights"] = tza
        self._call("SetSharedFilterData", b"weights", tza, len(tza))

    def set(self, **parameters: float) -> None:
        for name, value in parameters.items():
            kind = {bool: "Bool", int: "Int", float: "Float"}[type(value)]
            self._call(f"SetFilter{kind}", name.encode(), value)

    def watch(self, goes_on: Callable[[float], bool]) -> None:
        """Have the library call `goes_on` with the fraction done, on any thread. False cancels."""
        monitor = self._borrowed["monitor"] = _Monitor(lambda _, fraction: goes_on(fraction))
        self._call("SetFilterProgressMonitorFunction", monitor, None)

    def execute(self) -> None:
        self._call("CommitFilter")
        self._call("ExecuteFilter")

    def _call(self, function: str, *arguments: object) -> None:
        self._device.call(function, self._handle, *arguments)
