"""Checks that a GPU gives the CPU's picture, across variants, tiles, repeats, options and shots."""

from functools import partial
from typing import Any

import numpy as np

from ...backends import ON_NVIDIA
from ...backends.nvidia.setup import libraries
from ...backends.protocol import Backend, Image
from ...backends.selection.choice import create_backend
from ...backends.selection.harness import made_up_render, made_up_shot, run_variant
from ...denoiser import Denoiser
from ...filter.runner import MEGABYTE
from ...network.catalogue import load_variant, sized, variants
from ...options import Options
from .check import Checks, Finding, Mark, agreement

ODD_SIZES = ((1, 1), (37, 53), (1079, 1917))
FRAME = (1080, 1920)
SMALL_FRAME = (135, 241)
REPEATS = 100

_CPU: dict[str, Any] = {"backend": "cpu"}
# These options, with the light passes check, cover all arithmetic that the filter does in CuPy.
_OPTIONS: tuple[dict[str, Any], ...] = (
    {"quality": "high"},
    {"quality": "best"},
    {"quality": "balanced", "wrap": "xy"},
    {"quality": "fast", "alpha": "denoise", "strength": 0.5},
)


def checks(backend: str, device: int) -> Checks:
    machine: dict[str, Any] = {"backend": backend, "device": device}
    gpu, cpu = create_backend(backend, Options(**machine)), create_backend("cpu", Options())
    found: Checks = {name: partial(_variant, gpu, cpu, name) for name in variants()}
    for quality in ("fast", "balanced", "high"):
        found[f"tiles, {quality}"] = partial(_tiles, gpu, machine, quality)
        found[f"repeats, {quality}"] = partial(_repeats, machine, quality)
    for options in _OPTIONS:
        title = " ".join(f"{name}={value}" for name, value in options.items())
        found[title] = partial(_options, machine, options)
    found["light passes"] = partial(_passes, machine)
    for subpixels, temporal in ((2, 0), (1, 1), (2, 2)):
        title = f"subpixels={subpixels} temporal={temporal}"
        found[title] = partial(_shot, machine, subpixels, temporal)
    return found


def _variant(gpu: Backend, cpu: Backend, name: str) -> Finding:
    pairs = ((run_variant(gpu, name, size), run_variant(cpu, name, size)) for size in ODD_SIZES)
    return agreement(*pairs)


def _tiles(gpu: Backend, machine: dict[str, Any], quality: str) -> Finding:
    (height, width), network = ODD_SIZES[-1], load_variant(sized("rt_hdr_calb_cnrm", quality))
    quarter = gpu.memory_needed(network, -(-height // 2), -(-width // 2)) / MEGABYTE
    make = partial(Denoiser, quality=quality, prefilter="none")
    render = made_up_render(height, width)
    with make(**machine, max_memory=quarter) as tiled:
        return agreement((tiled.denoise(*render), make(**_CPU).denoise(*render)))


def _repeats(machine: dict[str, Any], quality: str) -> Finding:
    render = made_up_render(*FRAME)
    with Denoiser(quality=quality, **machine) as denoiser:
        first = denoiser.denoise(*render)
        same = sum(np.array_equal(denoiser.denoise(*render), first) for _ in range(REPEATS))
    return Finding(Mark.OK if same == REPEATS else Mark.WRONG, f"{same} of {REPEATS} identical")


def _options(machine: dict[str, Any], options: dict[str, Any]) -> Finding:
    """Check one set of options with NumPy arrays, CuPy arrays and DLPack tensors as input.

    The tensors are on a CUDA stream of the caller's. Only NVIDIA back ends get the last two.
    """
    color, albedo, normal = made_up_render(*SMALL_FRAME)
    color = np.dstack([color, albedo[..., 0]])
    color[1:4, 1:4] = np.nan
    images = color, albedo.astype(np.float16), normal.astype(np.float64)[::-1]
    expected = Denoiser(**_CPU, **options).denoise(*images)
    with Denoiser(**machine, **options) as denoiser:
        results = [denoiser.denoise(*images)]
        if machine["backend"] in ON_NVIDIA:
            cupy = libraries.open_cupy()
            with cupy.cuda.Device(machine["device"]):
                results.append(_fetched(denoiser.denoise(*map(cupy.asarray, images))))
                with cupy.cuda.Stream(non_blocking=True):
                    tensors = (_Tensor(cupy.asarray(image)) for image in images)
                    results.append(_fetched(denoiser.denoise(*tensors)))
    return agreement(*((result, expected) for result in results))


def _passes(machine: dict[str, Any]) -> Finding:
    color, albedo, normal = made_up_render(*SMALL_FRAME)
    passes = {
        "Combined": np.dstack([color, albedo[..., 0]]),
        "Combined_key": color * albedo,
        "Diffuse Direct": color / albedo / 2,
        "Diffuse Color": albedo,
        "Emission": color / 2,
    }
    make = partial(Denoiser, quality="fast", alpha="denoise", strength=0.9)
    ours, expected = (make(**on).denoise_passes(passes, albedo, normal) for on in (machine, _CPU))
    return agreement(*((ours[name], expected[name]) for name in passes))


def _shot(machine: dict[str, Any], subpixels: int, temporal: int) -> Finding:
    shot = made_up_shot(SMALL_FRAME[0] * subpixels, SMALL_FRAME[1] * subpixels, frames=3)
    make = partial(Denoiser, quality="fast", prefilter="fast", subpixels=subpixels)
    ours, expected = (
        [frame["Combined"] for frame in make(**on).denoise_sequence(shot, temporal=temporal)]
        for on in (machine, _CPU)
    )
    return agreement(*zip(ours, expected, strict=True))


class _Tensor:
    """A stand-in for another framework's tensor, which offers only a shape and DLPack."""

    def __init__(self, array: Any) -> None:
        self.shape = array.shape
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def _fetched(array: Any) -> Image:
    return array.get()
