"""Open Image Denoise with its own weights: the benchmark's peer and the tests' oracle."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..backends.oidn import api
from ..backends.oidn.survey import open_device, require_library
from ..backends.protocol import Image
from ..options import Options


def open_peer(kind: str, options: Options) -> api.Device:
    """On the GPU that the options choose, or else on the first device of a kind, such as `cpu`."""
    if kind != "cpu" and options.device is not None:
        return open_device(options.device, options.thread_count)
    library = api.open_library(require_library())
    listed, wanted = api.list_physical_devices(library), api.DeviceType[kind.upper()]
    first = next(each for each in listed if each.type == wanted)
    return api.Device(library, first, options.thread_count)


def buffer_of(device: api.Device, image: Image) -> api.Buffer:
    """On the CPU the contiguous array's own memory; on a GPU a copy of it."""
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
    """Buffers and settings go by OIDN's names."""
    made = api.Filter(device, kind)
    for name, buffer in buffers.items():
        made.set_image(name, buffer, shape, shape[2])
    made.set(quality=api.QUALITIES[quality], **settings)
    return made


def run_oidn(images: Mapping[str, Image], **settings: Any) -> Image:
    """One filter on the CPU, for example `run_oidn({"color": color}, hdr=True)`."""
    arrays = {name: np.array(image, np.float32, order="C") for name, image in images.items()}
    arrays["output"] = output = np.empty_like(next(iter(arrays.values())))
    device = open_peer("cpu", Options())
    buffers = {name: buffer_of(device, array) for name, array in arrays.items()}
    filter_of(device, buffers, output.shape, **settings).execute()
    return output
