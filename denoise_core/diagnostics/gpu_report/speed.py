"""Timing a 1080p frame against Open Image Denoise on the same GPU."""

from functools import partial
from statistics import median

from ..race import race
from .check import Checks, Finding, Mark

FRAME, REPEATS = (1080, 1920), 30

_JOBS = {"network": "on the device", "arrays": "host to host"}


def checks(backend: str, device: int) -> Checks:
    qualities = ("fast", "balanced", "high")
    return {quality: partial(_race, backend, device, quality) for quality in qualities}


def _race(backend: str, device: int, quality: str) -> Finding:
    settings = {"quality": quality, "prefilter": "none", "device": device}
    ours = race([backend], settings, FRAME, REPEATS)[0]
    texts = [
        f"{title} {1e3 * median(ours.seconds[job]):.2f} ms"
        + (f", {ours.speedup[job]:.2f}x OIDN" if ours.speedup else "")
        for job, title in _JOBS.items()
    ]
    return Finding(Mark.UNJUDGED, "; ".join(texts))
