"""A GPU back end gives the CPU's picture: every variant, tiles, repeats, options, device arrays."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

from ...backends import ON_NVIDIA
from ...backends.nvidia.setup import libraries
from ...backends.protocol import Encoding, Image, Transfer
from ...backends.trial.sample import Images, made_up_render
from ...denoiser import Denoiser
from ...filter.runner import MEGABYTE, Runner
from ...monitor import QUIET
from ...network.catalogue import variants
from ...options import Options
from .check import Checks, Finding, Mark, agreement

ODD_SIZES = ((1, 1), (37, 53), (1079, 1917))
FRAME = (1080, 1920)
SMALL_FRAME = (135, 241)
REPEATS = 100

_ONE_OF_EACH_SIZE = {
    "fast": "rt_hdr_calb_cnrm_small",
    "balanced": "rt_hdr_calb_cnrm",
    "high": "rt_hdr_calb_cnrm_large",
}
# With the light passes, they reach all the array arithmetic that the filter leaves to CuPy.
_OPTIONS: tuple[dict[str, Any], ...] = (
    {"quality": "high"},
    {"quality": "best"},
    {"quality": "balanced", "wrap": "xy"},
    {"quality": "fast", "alpha": "denoise", "strength": 0.5},
)

_render = cache(made_up_render)


def checks(backend: str, device: int) -> Checks:
    gpu, cpu = Runner(Options(backend=backend, device=device)), Runner(Options(backend="cpu"))
    denoiser = partial(Denoiser, backend=backend, device=device)
    found: Checks = {name: partial(_variant, gpu, cpu, name) for name in variants()}
    for quality, variant in _ONE_OF_EACH_SIZE.items():
        found[f"tiles, {quality}"] = partial(_tiles, gpu, cpu, variant)
        found[f"repeats, {quality}"] = partial(_repeats, denoiser, quality)
    for options in _OPTIONS:
        title = " ".join(f"{name}={value}" for name, value in options.items())
        found[title] = partial(_options, denoiser, backend, device, options)
    found["light passes"] = partial(_passes, denoiser)
    return found


def _variant(gpu: Runner, cpu: Runner, variant: str) -> Finding:
    renders = (_render(*size) for size in ODD_SIZES)
    return agreement(*((_run(gpu, variant, each), _run(cpu, variant, each)) for each in renders))


def _tiles(gpu: Runner, cpu: Runner, variant: str) -> Finding:
    height, width = ODD_SIZES[-1]
    quarter = gpu.backend.memory_needed(gpu.network(variant), -(-height // 2), -(-width // 2))
    tiled = Runner(replace(gpu.options, max_memory=quarter / MEGABYTE))
    render = _render(height, width)
    return agreement((_run(tiled, variant, render), _run(cpu, variant, render)))


def _repeats(make_denoiser: Callable[..., Denoiser], quality: str) -> Finding:
    render = _render(*FRAME)
    with make_denoiser(quality=quality) as denoiser:
        first = denoiser.denoise(*render)
        same = sum(np.array_equal(denoiser.denoise(*render), first) for _ in range(REPEATS))
    return Finding(Mark.OK if same == REPEATS else Mark.WRONG, f"{same} of {REPEATS} identical")


def _options(
    make_denoiser: Callable[..., Denoiser], backend: str, device: int, options: dict[str, Any]
) -> Finding:
    """From host arrays, from CuPy arrays, and from DLPack tensors on a stream of the caller's."""
    color, albedo, normal = _render(*SMALL_FRAME)
    color = np.dstack([color, albedo[..., 0]])
    color[1:4, 1:4] = np.nan
    images = color, albedo.astype(np.float16), normal.astype(np.float64)[::-1]
    expected = Denoiser(backend="cpu", **options).denoise(*images)
    if backend not in ON_NVIDIA:
        return agreement((make_denoiser(**options).denoise(*images), expected))
    cupy = libraries.open_cupy()
    with make_denoiser(**options) as denoiser, cupy.cuda.Device(device):
        results = [denoiser.denoise(*images)]
        results.append(_fetched(denoiser.denoise(*map(cupy.asarray, images))))
        with cupy.cuda.Stream(non_blocking=True):
            tensors = (_Tensor(cupy.asarray(image)) for image in images)
            results.append(_fetched(denoiser.denoise(*tensors)))
    return agreement(*((result, expected) for result in results))


def _passes(make_denoiser: Callable[..., Denoiser]) -> Finding:
    color, albedo, normal = _render(*SMALL_FRAME)
    passes = {
        "Combined": np.dstack([color, albedo[..., 0]]),
        "Combined_key": color * albedo,
        "Diffuse Direct": color / albedo / 2,
        "Diffuse Color": albedo,
        "Emission": color / 2,
    }
    ours, expected = (
        make(quality="fast", alpha="denoise", strength=0.9).denoise_passes(passes, albedo, normal)
        for make in (make_denoiser, partial(Denoiser, backend="cpu"))
    )
    return agreement(*((ours[name], expected[name]) for name in passes))


class _Tensor:
    """What another framework hands over."""

    def __init__(self, array: Any) -> None:
        self.shape = array.shape
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


def _fetched(array: Any) -> Image:
    return array.get()


def _run(runner: Runner, variant: str, render: Images) -> Image:
    """The variant on the kind of image that it was trained for. Signed results are raised by 1."""
    network, backend = runner.network(variant), runner.backend
    first, encoding = purpose_of(variant)
    with backend.working():
        sources = [backend.upload(image) for image in render[first:][: network.inputs // 3]]
        target = backend.empty(sources[0].shape)
        runner.run(network, encoding, sources, target, QUIET)
        return backend.download(target) + encoding.signed


def purpose_of(variant: str) -> tuple[int, Encoding]:
    """Which image of a render the variant denoises, and how that is encoded."""
    match variant.split("_")[:2]:
        case ["rt", "hdr"]:
            return 0, Encoding(Transfer.PU, hdr=True, scale=0.4)
        case ["rtlightmap", "hdr"]:
            return 0, Encoding(Transfer.LOG, hdr=True, scale=0.4)
        case ["rt", "ldr"]:
            return 0, Encoding(Transfer.SRGB)
        case ["rt", "alb"]:
            return 1, Encoding(Transfer.SRGB)
    return 2, Encoding(Transfer.LINEAR, signed=True)
