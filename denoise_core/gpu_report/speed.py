"""A 1080p frame through the public interface, in turns with Open Image Denoise's CUDA device."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from statistics import median

import numpy as np

from ..backends.gpu.device import open_device
from ..backends.gpu.sample import Images, made_up_render
from ..bench.oidn import Oidn
from ..denoiser import Denoiser
from ..errors import QuellError
from .check import Checks, Finding, Mark

FRAME = (1080, 1920)
ROUNDS, CALLS_A_ROUND = 5, 10

_TIMES_OIDN_ON_DEVICE = {"cudnn": 1.0, "cuda": 1.5}
_TIMES_OIDN_FROM_HOST = 1.3
_MILLISECONDS_ON_AN_H100 = 2

Job = Callable[[], object]


def checks(backend: str, device: int) -> Checks:
    return {
        f"{place}, {quality}": partial(_race, backend, device, quality, on_device=on_device)
        for place, on_device in {"on the device": True, "host to host": False}.items()
        for quality in ("fast", "balanced", "high")
    }


def _race(backend: str, index: int, quality: str, *, on_device: bool) -> Finding:
    """One network a frame, with automatic exposure. Each call returns a finished picture."""
    render = made_up_render(*FRAME)
    with ExitStack() as stack:
        denoiser = Denoiser(backend=backend, device=index, quality=quality, prefilter="none")
        stack.enter_context(denoiser)
        device = open_device(index)
        stack.enter_context(device.selected())
        images = map(device.cupy.asarray, render) if on_device else render
        jobs: list[Job] = [partial(denoiser.denoise, *images)]
        try:
            jobs.append(_oidn_job(stack, index, render, quality, on_device=on_device))
        except (ImportError, OSError, QuellError) as error:
            absence = f"OIDN not timed ({error})"
        ours, *theirs = _median_milliseconds(jobs)

    texts, met = [f"{ours:.2f} ms"], []
    if on_device and quality == "balanced" and "H100" in device.name:
        texts.append(f"target {_MILLISECONDS_ON_AN_H100} ms")
        met.append(ours < _MILLISECONDS_ON_AN_H100)
    if theirs:
        target = _TIMES_OIDN_ON_DEVICE[backend] if on_device else _TIMES_OIDN_FROM_HOST
        texts.append(f"OIDN {theirs[0]:.2f} ms; {theirs[0] / ours:.2f}x; target {target}x")
        met.append(theirs[0] / ours >= target)
    else:
        texts.append(absence)
    mark = Mark.SLOW if not all(met) else Mark.OK if theirs else Mark.UNJUDGED
    return Finding(mark, "; ".join(texts), ours if on_device else 0)


def _oidn_job(
    stack: ExitStack, index: int, render: Images, quality: str, *, on_device: bool
) -> Job:
    if index:
        raise QuellError("it takes the first GPU: choose that with CUDA_VISIBLE_DEVICES")
    oidn, output = stack.enter_context(Oidn(gpu=True)), np.empty_like(render[0])
    inputs = dict(zip(("color", "albedo", "normal"), map(oidn.buffer, render), strict=True))
    buffers = inputs | {"output": oidn.buffer(output)}
    network = oidn.filter(buffers, output.shape, hdr=True, cleanAux=True, quality=quality)

    def from_host() -> None:
        for image, buffer in zip(render, inputs.values(), strict=True):
            oidn.upload(image, buffer)
        oidn.execute(network)
        oidn.download(buffers["output"], output)

    return partial(oidn.execute, network) if on_device else from_host


def _median_milliseconds(jobs: Sequence[Job]) -> list[float]:
    """The first round, in which engines are chosen and graphs are captured, does not count."""
    seconds: list[list[float]] = [[] for _ in jobs]
    for _ in range(1 + ROUNDS):
        for job, times in zip(jobs, seconds, strict=True):
            for _ in range(CALLS_A_ROUND):
                start = time.perf_counter()
                job()
                times.append(time.perf_counter() - start)
    return [1e3 * median(times[CALLS_A_ROUND:]) for times in seconds]
