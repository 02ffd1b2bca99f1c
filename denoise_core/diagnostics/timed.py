"""The child process in which one back end is timed, so that its start-up and memory are its own."""

import sys
import time
from collections.abc import Callable
from functools import cache
from importlib import import_module
from pathlib import Path
from timeit import timeit
from typing import Any

import numpy as np

from ..backends import ON_NVIDIA
from ..backends.protocol import Image
from ..backends.selection.child import answer, requests
from ..errors import QuellError
from ..options import Options

Jobs = dict[str, Callable[[], object]]
"""The functions to time, by name.

`arrays` denoises from the caller's arrays to an array. `network` runs the colour network alone,
with a fixed exposure, on images that the back end already has.
"""


def main(name: str, size: list[int], settings: dict[str, Any]) -> None:
    """Send the parent the first picture's time and memory, then time each job that it requests."""
    random, on_nvidia = np.random.default_rng(0), name in ON_NVIDIA
    images = [random.random((*size, 3), np.float32) for _ in range(3)]
    # The result, the prefiltered guides and a GPU's copy of the inputs are not working memory.
    pictures = 1 + 2 * (settings["prefilter"] == "accurate") + 3 * on_nvidia
    options = Options(**settings)
    try:
        before = _memory(name, options) + pictures * images[0].nbytes
        start = time.perf_counter()
        if name.startswith("oidn-"):
            jobs = _peer(images, options, name.removeprefix("oidn-"))
        else:
            jobs = _quell(images, settings | {"backend": name})
        jobs["arrays"]()
        seconds, after = time.perf_counter() - start, _memory(name, options)
        answer({"seconds": seconds, "memory": max(after - before, 0) if after else None})
        for job in requests():
            answer({"seconds": timeit(jobs[job], number=1)})
    except QuellError as error:
        answer({"error": str(error)})


def _memory(name: str, options: Options) -> int:
    """Return the bytes in use on an NVIDIA GPU, or else this process's peak of main memory.

    The peak is not known on Windows, where it is given as 0.
    """
    if name in ON_NVIDIA:
        from ..backends.nvidia.runtime.device import open_device

        return open_device(options.device or 0).used_memory()
    if sys.platform == "win32":
        return 0
    if sys.platform == "darwin":
        return int(import_module("resource").getrusage(0).ru_maxrss)
    # On Linux, `ru_maxrss` would start from the parent's peak.
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.partition("VmHWM:")[2].split()[0])


def _quell(images: list[Image], settings: dict[str, Any]) -> Jobs:
    from ..denoiser import Denoiser
    from ..filter.runner import Runner
    from .layers import color_network

    denoiser = Denoiser(**settings)
    # The second runner is made on first use, so that its memory is not counted for the first
    # picture.
    alone = cache(lambda: color_network(Runner(Options(**settings)), images)[1])
    return {"arrays": lambda: denoiser.denoise(*images), "network": lambda: alone()()}


def _peer(images: list[Image], options: Options, kind: str) -> Jobs:
    from .peer import buffer_of, filter_of, open_peer

    device, shape, result = open_peer(kind, options), images[0].shape, np.empty_like(images[0])
    names = ("color", "albedo", "normal")
    inputs = {name: buffer_of(device, image) for name, image in zip(names, images, strict=True)}
    buffers = inputs | {"output": buffer_of(device, result)}
    filters = []
    for guide in names[1:] if options.prefilter == "accurate" else ():
        buffers[guide] = buffer_of(device, np.empty_like(result))
        pair = {guide: inputs[guide], "output": buffers[guide]}
        filters.append(filter_of(device, pair, shape, quality=options.quality))
    common: dict[str, Any] = {"hdr": True, "cleanAux": options.prefilter != "fast"}
    filters.append(filter_of(device, buffers, shape, quality=options.quality, **common))
    alone = filter_of(device, buffers, shape, quality=options.quality, inputScale=1.0, **common)

    def arrays() -> None:
        for image, buffer in zip(images, inputs.values(), strict=True):
            buffer.write(image)
        for each in filters:
            each.execute()
        buffers["output"].read(result)

    return {"arrays": arrays, "network": alone.execute}
