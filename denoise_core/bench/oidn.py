"""Open Image Denoise itself: the benchmark's peer and the tests' oracle, never Quell's denoiser."""

from collections.abc import Mapping
from contextlib import ExitStack
from importlib import import_module
from typing import Any, Self

import numpy as np

from ..backends.protocol import Image
from ..errors import QuellError


class Oidn:
    """A device, with the buffers and filters made on it. Images are contiguous float32."""

    def __init__(self, gpu: bool = False, threads: int | None = None) -> None:
        self._api = api = import_module("pyoidn")
        self._gpu, self._owned = gpu, ExitStack()
        kind = api.OIDN_DEVICE_TYPE_CUDA if gpu else api.OIDN_DEVICE_TYPE_CPU
        self._device = self._owned.enter_context(api.Device(kind))
        self._check()
        if threads and not gpu:
            self._device.set_int("numThreads", threads)
            # Its default pins the threads to the first cores, whatever else runs there.
            self._device.set_bool("setAffinity", False)
        self._device.commit()
        self._check()

    def buffer(self, image: Image) -> Any:
        """On the CPU the array's own memory; on a GPU a copy of it."""
        if not self._gpu:
            return self._owned.enter_context(
                self._api.Buffer.shared_from_numpy(self._device, image)
            )
        buffer = self._owned.enter_context(self._api.Buffer(self._device, image.nbytes))
        self.upload(image, buffer)
        return buffer

    def upload(self, image: Image, buffer: Any) -> None:
        if self._gpu:
            buffer.write(0, image.nbytes, image)

    def download(self, buffer: Any, image: Image) -> None:
        if self._gpu:
            buffer.read(0, image.nbytes, image)

    def filter(
        self, buffers: Mapping[str, Any], shape: tuple[int, ...], kind: str = "RT", **settings: Any
    ) -> Any:
        """A committed filter. Buffers and settings go by OIDN's names; quality by Quell's."""
        made = self._owned.enter_context(self._api.Filter(self._device, kind))
        height, width, channels = shape
        for name, buffer in buffers.items():
            made.set_image(name, buffer, self._api.OIDN_FORMAT_FLOAT + channels - 1, width, height)
        for name, value in settings.items():
            if name == "quality":
                made.set_quality(getattr(self._api, f"OIDN_QUALITY_{value.upper()}"))
            else:
                (made.set_bool if isinstance(value, bool) else made.set_float)(name, value)
        made.commit()
        self._check()
        return made

    def execute(self, *filters: Any) -> None:
        for each in filters:
            each.execute()
        self._check()

    def _check(self) -> None:
        if message := self._device.get_error():
            raise QuellError(f"Open Image Denoise failed: {message}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._owned.close()


def run_oidn(images: Mapping[str, Image], kind: str = "RT", **settings: Any) -> Image:
    """One filter on the CPU, for example `run_oidn({"color": color}, hdr=True)`."""
    arrays = {name: np.array(image, np.float32, order="C") for name, image in images.items()}
    arrays["output"] = output = np.empty_like(next(iter(arrays.values())))
    with Oidn() as oidn:
        buffers = {name: oidn.buffer(array) for name, array in arrays.items()}
        oidn.execute(oidn.filter(buffers, output.shape, kind, **settings))
    return output
