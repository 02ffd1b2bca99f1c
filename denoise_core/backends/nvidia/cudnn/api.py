"""cuDNN's graph API through ctypes. Names and numbers are those of cudnn_graph.h."""

import ctypes
import weakref
from collections.abc import Sequence
from ctypes import byref, c_bool, c_float, c_int, c_int64, c_size_t, c_void_p
from typing import Any

from ...protocol import DeviceError
from .names import ATTRIBUTES, DESCRIPTORS, TYPES

_C_TYPES: dict[str, Any] = {
    "BACKEND_DESCRIPTOR": c_void_p,
    "BOOLEAN": c_bool,
    "FLOAT": c_float,
    "HANDLE": c_void_p,
    "INT64": c_int64,
    "VOID_PTR": c_void_p,
}  # The other types are enumerations.

_ALLOCATION_FAILED = (4003, 4004)


class CudnnError(DeviceError):
    """cuDNN has refused or failed a call."""


class Cudnn:
    """The library, with a handle on the current GPU.

    The handle is never destroyed: that waits for the whole GPU, which would spoil a capture.
    """

    def __init__(self, library: Any) -> None:
        self.library = library
        library.cudnnGetVersion.restype = c_size_t
        library.cudnnGetErrorString.restype = ctypes.c_char_p
        self.version: int = library.cudnnGetVersion()
        self.handle = c_void_p()
        self.call("cudnnCreate", byref(self.handle))

    def call(self, function: str, *arguments: object) -> None:
        if status := getattr(self.library, function)(*arguments):
            details = ctypes.create_string_buffer(1024)
            self.library.cudnnGetLastErrorString(details, c_size_t(len(details)))
            name = self.library.cudnnGetErrorString(status).decode()
            kind = MemoryError if status in _ALLOCATION_FAILED else CudnnError
            raise kind(f"{function} gave {name} ({details.value.decode(errors='replace')}).")

    def describe(self, kind: str, **attributes: Any) -> "Descriptor":
        """Create and finalise a descriptor. Values are numbers, descriptors or lists of them."""
        descriptor = Descriptor(self, kind, keeps=attributes)
        for name, value in attributes.items():
            items = value if isinstance(value, Sequence) else [value]
            descriptor.set(name, items)
        self.call("cudnnBackendFinalize", descriptor.pointer)
        return descriptor

    def set_stream(self, stream: int) -> None:
        self.call("cudnnSetStream", self.handle, c_void_p(stream))


class Descriptor:
    """A cuDNN descriptor. Its attributes are named as in the header, less their shared prefix."""

    def __init__(self, cudnn: Cudnn, kind: str, keeps: object = None) -> None:
        self._cudnn, self._kind, self._keeps = cudnn, kind, keeps
        self.pointer = c_void_p()
        cudnn.call("cudnnBackendCreateDescriptor", DESCRIPTORS[kind], byref(self.pointer))
        destroy = weakref.finalize(self, cudnn.library.cudnnBackendDestroyDescriptor, self.pointer)
        # At exit the driver may be gone already, and takes everything with it anyway.
        destroy.atexit = False

    def set(self, name: str, items: Sequence[Any]) -> None:
        head, array = self._arguments(name, len(items), items)
        self._cudnn.call("cudnnBackendSetAttribute", *head, array)

    def numbers(self, name: str, most: int = 1) -> list[int]:
        return list(self._get(name, most, ()))

    def children(self, name: str, kind: str, most: int = 1) -> list["Descriptor"]:
        """Read an attribute that consists of up to `most` descriptors of this kind."""
        children = [Descriptor(self._cudnn, kind, keeps=self) for _ in range(most)]
        return children[: len(self._get(name, most, children))]

    def _get(self, name: str, most: int, items: Sequence[Any]) -> Sequence[Any]:
        (head, array), count = self._arguments(name, most, items), c_int64()
        self._cudnn.call("cudnnBackendGetAttribute", *head, byref(count), array)
        return list(array[: count.value])

    def _arguments(self, name: str, count: int, items: Sequence[Any]) -> tuple[Sequence[Any], Any]:
        number, type_name = ATTRIBUTES[self._kind][name]
        values = (item.pointer if isinstance(item, Descriptor) else item for item in items)
        array = (_C_TYPES.get(type_name, c_int) * count)(*values)
        return (self.pointer, number, TYPES[type_name], c_int64(count)), array
