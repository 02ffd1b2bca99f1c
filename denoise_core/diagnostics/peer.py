"""Open Image Denoise with its own weights, which benchmarks and tests compare Quell with."""

from collections.abc import Mapping
from typing import Any

from ..backends.oidn import api
from ..backends.protocol import Image
from ..backends.selection.devices import oidn_device
from ..options import Options


def open_peer(kind: str, options: Options) -> api.Device:
    """Open OIDN on the GPU that the options choose, or else on the first device of this kind."""
    if kind != "cpu" and options.device is not None:
        return api.Device(oidn_device(options.device), options.thread_count)
    listed, wanted = api.list_physical_devices(), api.DeviceType[kind.upper()]
    return api.Device(next(each for each in listed if each.type == wanted), options.thread_count)


def buffer_of(device: api.Device, image: Image) -> api.Buffer:
    """Make an OIDN buffer of a contiguous image. The CPU shares its memory; a GPU gets a copy."""
    buffer = api.Buffer(device, image.nbytes, shared=image if device.is_cpu else None)
    buffer.write(image)
    return buffer


def filter_of(
    device: api.Device,
    buffers: Mapping[str, api.Buffer],
    shape: tuple[int, ...],
    kind: str = "RT",
    quality: str = "high",
    **settings: Any,
) -> api.Filter:
    """Make an OIDN filter. The keys of `buffers` and `settings` are OIDN's own names."""
    made = api.Filter(device, kind)
    for name, buffer in buffers.items():
        made.set_image(name, buffer, shape, shape[2])
    made.set(quality=api.QUALITIES[quality], **settings)
    return made
