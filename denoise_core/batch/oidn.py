"""One run of Open Image Denoise's filter from files to a file, with nothing of Quell's added."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..errors import QuellError
from ..files.atomic import removing_stale_partials
from ..files.plain import read_plain, writable_format, write_plain
from ..filter.arrays import Array, check_same_size
from ..filter.recipes import albedo_recipe, color_recipe, normal_recipe
from ..filter.runner import Runner
from ..monitor import QUIET
from ..options import Options


@dataclass(frozen=True)
class Files:
    color: Path | None
    albedo: Path | None
    normal: Path | None
    output: Path | None
    reference: Path | None


def run_filter(files: Files, options: Options, dtype: str | None, max_error: float | None) -> None:
    """Denoise the files as oidnDenoise would, and compare the result with any reference.

    `dtype` is the precision of the images. If it is None, they keep that of their files.
    """

    def read(path: Path | None, linearise: bool) -> Array | None:
        return read_plain(path, linearise=linearise, dtype=dtype) if path else None

    if files.output:
        writable_format(files.output)
    linear = not options.srgb
    images = {"colour": read(files.color, linear)}
    if options.lightmap == "none":
        images |= {"albedo": read(files.albedo, True), "normal": read(files.normal, False)}
    check_same_size(images)
    given = {name: image for name, image in images.items() if image is not None}
    result = _filtered(given, options)
    if files.output:
        with removing_stale_partials([files.output]):
            write_plain(files.output, result, is_linear=linear)
    if (reference := read(files.reference, linear)) is not None:
        signed = list(given) == ["normal"] or options.lightmap == "directional"
        usual = 0.05 if signed else 0.003
        _compare(result, reference, usual if max_error is None or max_error < 0 else max_error)


def _filtered(images: dict[str, Array], options: Options) -> Array:
    runner = Runner(options)
    match list(images):
        case ["colour"] | ["colour", "albedo"] | ["colour", "albedo", "normal"]:
            recipe = color_recipe(runner, options, guides=len(images) - 1)
        case ["albedo"]:
            recipe = albedo_recipe(runner, options)
        case ["normal"] if options.srgb:
            raise QuellError("A normal cannot be sRGB-encoded. Leave --srgb out.")
        case ["normal"]:
            recipe = normal_recipe(runner, options)
        case ["colour", "normal"]:
            raise QuellError("A normal needs an albedo. Give the albedo too, or neither.")
        case _:
            raise QuellError("Without a colour, the RT filter takes an albedo or a normal alone.")

    def work() -> Array:
        sources = [runner.backend.upload(_widened(image)) for image in images.values()]
        return runner.backend.download(recipe.apply(runner, sources, QUIET))

    main = next(iter(images.values()))
    with np.errstate(over="ignore"):
        return runner.attempt(work, QUIET)[..., : main.shape[2]].astype(main.dtype)


def _widened(image: Array) -> Array:
    return image[..., [0, 1, 1]] if image.shape[2] == 2 else image


def _compare(result: Array, reference: Array, max_error: float) -> None:
    """Raise unless the mean relative error is within `max_error` and no value is far off."""
    if result.shape != reference.shape:
        raise QuellError(f"The reference has the shape {reference.shape}, not {result.shape}.")
    ours, theirs = result.astype(np.float64), reference.astype(np.float64)
    absolute = np.abs(ours - theirs)
    relative = absolute / (np.abs(ours) + np.abs(theirs) + 0.01)
    outliers = np.count_nonzero((absolute > 0.02) & (relative > 0.05))
    if outliers or not relative.mean() <= max_error:
        raise QuellError(
            f"The output does not match the reference: the mean error is {relative.mean():.3g} "
            f"where {max_error:g} is allowed, and {outliers} values are far off."
        )
