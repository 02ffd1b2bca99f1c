"""Checks, by the driver's count, that a GPU back end keeps to its memory budget and frees it."""

import time
from functools import partial

import numpy as np

from ...backends import ON_NVIDIA
from ...backends.nvidia.runtime import backend as gpu_backend
from ...backends.nvidia.runtime.device import open_device
from ...backends.protocol import Image
from ...backends.selection.harness import made_up_render
from ...denoiser import Denoiser
from ...filter.runner import MEGABYTE
from .check import Checks, Finding, Mark, agreement

FRAME, FRAMES_A_SIDE = (1080, 1920), 4
BUDGET_MEGABYTES = 1000

# The driver hands memory out in large pages, and keeps some for graphs and streams.
_LEFT_OVER_MEGABYTES = 16
# The size of the corner that is compared with the CPU's picture, and of the margin denoised with
# it. Both are multiples of the network's alignment.
_CORNER, _OVERLAP = 512, 128


def checks(backend: str, device: int) -> Checks:
    if backend not in ON_NVIDIA:  # Only CUDA reports how much memory is in use.
        return {}
    return {
        f"8K, max_memory={BUDGET_MEGABYTES}": partial(_budget, backend, device),
        "memory when idle": partial(_idle, backend, device),
    }


def _budget(backend: str, device: int) -> Finding:
    images = [np.tile(each, (FRAMES_A_SIDE, FRAMES_A_SIDE, 1)) for each in made_up_render(*FRAME)]
    denoiser = Denoiser(
        backend=backend, device=device, max_memory=BUDGET_MEGABYTES, prefilter="none", input_scale=1
    )
    before, used = _used_when_warm(denoiser, device, images), []
    with denoiser:
        result = denoiser.denoise(*images, progress=lambda done: used.append(_used(device)))
    # The budget leaves out the inputs and the result.
    peak = max(used) - before - 4 * result.nbytes / MEGABYTE

    # Compare the far corner, where offsets into the buffers are largest and would overflow first.
    corner = np.s_[-_CORNER:, -_CORNER:]
    around = np.s_[-_CORNER - _OVERLAP :, -_CORNER - _OVERLAP :]
    on_cpu = Denoiser(backend="cpu", prefilter="none", input_scale=1)
    picture = agreement((result[corner], on_cpu.denoise(*(i[around] for i in images))[corner]))
    mark = picture.mark if peak <= BUDGET_MEGABYTES else Mark.FAILED
    return Finding(mark, f"{peak:.0f} MB; {picture.text}")


def _idle(backend: str, device: int) -> Finding:
    denoiser = Denoiser(backend=backend, device=device, quality="balanced", prefilter="none")
    images = list(made_up_render(*FRAME))
    before = _used_when_warm(denoiser, device, images)
    denoiser.denoise(*images)
    busy = _used(device) - before
    time.sleep(2 * gpu_backend.IDLE_SECONDS)
    idle = _used(device) - before
    mark = Mark.OK if idle <= _LEFT_OVER_MEGABYTES else Mark.FAILED
    return Finding(mark, f"{busy:.0f} MB at work, {idle:.0f} MB afterwards")


def _used_when_warm(denoiser: Denoiser, device: int, images: list[Image]) -> float:
    """Denoise once, close the denoiser, and return the MB still in use on the GPU.

    That baseline includes the libraries' code, which stays loaded, but none of the denoiser's
    buffers.
    """
    with denoiser:
        denoiser.denoise(*images)
    return _used(device)


def _used(index: int) -> float:
    return open_device(index).used_memory() / MEGABYTE
