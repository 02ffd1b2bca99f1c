"""The child process of a trial: it checks a back end's picture, and times it."""

import time
from typing import Any

import numpy as np

from ...network.catalogue import load_variant
from ...network.graph import Network
from ...options import Options
from .. import module_of
from ..protocol import Backend, Encoding, Image, Transfer
from ..reference import Reference
from .probe import Outcome, State, conclude
from .sample import Images, decibels, made_up_render

VARIANT = "rt_hdr_calb_cnrm_large"
"""What the default options run, so that whatever the trial compiles is of use afterwards."""

CHECKED_SIZE, TIMED_SIZES = (27, 45), ((270, 480), (1080, 1920))
# A sound back end gives over 60 dB, and one wrong layer under 40.
_LEAST_DECIBELS = 50
# A run this long is mostly the network, so the time for a whole frame follows from its size.
_LONG_ENOUGH_SECONDS = 0.05
_TIMED_RUNS = 3


def main(name: str, settings: dict[str, Any]) -> None:
    conclude(lambda: try_out(module_of(name).create(Options(**settings))))


def try_out(backend: Backend) -> Outcome:
    network, render = load_variant(VARIANT), made_up_render(*CHECKED_SIZE)
    expected = _denoise(Reference(), network, render)
    for _ in ("direct", "as a GPU replays it"):
        quality = decibels(_denoise(backend, network, render), expected)
        if not quality >= _LEAST_DECIBELS:
            return Outcome(State.WRONG, f"Its picture differs from the CPU's ({quality:.0f} dB).")
    return Outcome(State.SOUND, (backend.hardware, _seconds_a_frame(backend, network)))


def _seconds_a_frame(backend: Backend, network: Network) -> float:
    """From main memory to main memory. Of several runs the best counts: the first sets up."""
    for size in TIMED_SIZES:
        render, times = made_up_render(*size), []
        for _ in range(_TIMED_RUNS):
            start = time.perf_counter()
            _denoise(backend, network, render)
            times.append(time.perf_counter() - start)
        if min(times) > _LONG_ENOUGH_SECONDS:
            break
    return min(times) * float(np.prod(TIMED_SIZES[-1]) / np.prod(size))


def _denoise(backend: Backend, network: Network, render: Images) -> Image:
    with backend.working():
        sources = [backend.upload(image) for image in render]
        result = backend.empty(sources[0].shape)
        if not all(backend.are_finite(sources)):
            return np.full_like(render[0], np.nan)
        encoding = Encoding(Transfer.PU, hdr=True, scale=backend.exposure(sources[0]))
        backend.run(network, encoding, sources, result, (0, 0), lambda done: None)
        return backend.download(result)
