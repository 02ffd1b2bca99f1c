"""Denoising the pictures that share one pair of guides."""

from typing import Any

from ..backends.protocol import Image
from ..errors import QuellError
from ..monitor import QUIET, Monitor
from ..options import Options
from .arrays import Array, as_array, check_same_size
from .recipes import color_recipe, prefilter_recipes
from .runner import Runner


def denoise_picture(
    runner: Runner,
    options: Options,
    color: Any,
    albedo: Any = None,
    normal: Any = None,
    monitor: Monitor = QUIET,
) -> Image:
    """The colour denoised, as height x width x channels in main memory."""
    if normal is not None and albedo is None:
        raise QuellError("A normal needs an albedo. Give the albedo too, or neither.")
    given = {"albedo": albedo, "normal": normal}
    guides = {name: as_array(name, v, (1, 3, 4)) for name, v in given.items() if v is not None}
    color = as_array("colour", color, (1, 3, 4))
    check_same_size({"colour": color, **guides})
    return runner.attempt(
        lambda: _denoise(runner, options, color, list(guides.values()), monitor), monitor
    )


def _denoise(
    runner: Runner, options: Options, color: Array, guides: list[Array], monitor: Monitor
) -> Image:
    backend = runner.backend
    recipe = color_recipe(runner, options, len(guides))
    prefilters = prefilter_recipes(runner, options, len(guides))
    steps = monitor.split([each.network.cost for each in (*prefilters, recipe)])
    images = [backend.upload(guide[..., :3]) for guide in guides]
    for index, prefilter in enumerate(prefilters):
        images[index] = prefilter.apply(runner, [images[index]], steps[index])
    noisy = backend.upload(color)
    result = backend.empty(noisy.shape)
    result[..., 3:] = noisy[..., 3:]
    recipe.apply(runner, [noisy[..., :3], *images], steps[-1], result[..., :3])
    return backend.download(result)
