"""The two kinds of entrant. Each sets itself up and offers the same jobs to be timed."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Images = list[NDArray[np.float32]]
Jobs = dict[str, Callable[[], object]]
"""`arrays`: from the caller's arrays to an array. `network`: the colour network alone, on images
that the device already has, with the exposure given."""


def quell(images: Images, settings: dict[str, Any]) -> Jobs:
    from ..filter.picture import denoise_picture
    from ..filter.recipes import color_recipe
    from ..filter.runner import Runner
    from ..monitor import QUIET
    from ..options import Options

    options = Options(**settings)
    runner = Runner(options)
    backend = runner.backend
    recipe = color_recipe(runner, Options(**settings, input_scale=1), guides=2)
    color, albedo, normal = images
    held: Images = []

    def network() -> None:
        with backend.working():
            if not held:
                held.extend([*map(backend.upload, images), backend.empty(images[0].shape)])
            recipe.apply(runner, held[:3], QUIET, held[3])

    return {
        "arrays": lambda: denoise_picture(runner, options, color, albedo, normal),
        "network": network,
    }


def oidn(images: Images, settings: dict[str, Any]) -> Jobs:
    from .oidn import Oidn

    device = Oidn(gpu=settings["backend"] == "oidn-cuda", threads=settings["threads"])
    shape, quality = images[0].shape, settings["quality"]
    inputs = dict(zip(("color", "albedo", "normal"), map(device.buffer, images), strict=True))
    # A buffer on the CPU only borrows its array's memory, so the jobs hold on to the arrays.
    outputs = {"output": np.empty_like(images[0])}
    buffers = {**inputs, "output": device.buffer(outputs["output"])}
    filters = []
    for guide in ("albedo", "normal") if settings["prefilter"] == "accurate" else ():
        outputs[guide] = np.empty_like(images[0])
        buffers[guide] = device.buffer(outputs[guide])
        pair = {guide: inputs[guide], "output": buffers[guide]}
        filters.append(device.filter(pair, shape, quality=quality))
    common = {"hdr": True, "quality": quality, "cleanAux": settings["prefilter"] != "fast"}
    filters.append(device.filter(buffers, shape, **common))
    alone: list[Any] = []

    def arrays() -> None:
        for image, buffer in zip(images, inputs.values(), strict=True):
            device.upload(image, buffer)
        device.execute(*filters)
        device.download(buffers["output"], outputs["output"])

    def network() -> None:
        if not alone:
            alone.append(device.filter(buffers, shape, inputScale=1.0, **common))
        device.execute(*alone)

    return {"arrays": arrays, "network": network}
