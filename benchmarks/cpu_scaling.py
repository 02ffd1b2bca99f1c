"""How the CPU back end scales with threads and image size: `python -m benchmarks.cpu_scaling`.

threads   two threads against one, beside OIDN
size      time per pixel at 8K against 1080p
memory    working memory at 4K
huge      16,384 x 8,192 in a budget: memory and seams
model     how busy the schedule would keep many cores; modelled, not measured
"""

import argparse
import tracemalloc
from statistics import median
from typing import Any

import numpy as np

from denoise_core import Denoiser
from denoise_core.backends.cpu.plan import StripPlan
from denoise_core.diagnostics.race import Timing, race
from denoise_core.network.catalogue import load_variant

from .cpu_model import Model

FULL_HD, UHD_4K, UHD_8K = (1080, 1920), (2160, 3840), (4320, 7680)


def _race(size: tuple[int, int], repeats: int, peers: bool, **changes: Any) -> list[Timing]:
    settings = {"quality": "balanced", "prefilter": "fast", "threads": None} | changes
    return race(["cpu16"], settings, size, repeats, peers=peers, jobs=["arrays"])


def _seconds(result: Timing) -> float:
    return median(result.seconds["arrays"])


def threads(repeats: int) -> None:
    one, two = (_race(FULL_HD, repeats, peers=True, threads=count) for count in (1, 2))
    for alone, paired in zip(one, two, strict=True):
        print(f"{alone.name}: two threads are {_seconds(alone) / _seconds(paired):.2f}x one")


def size(repeats: int) -> None:
    (small,), (large,) = (_race(each, repeats, peers=False) for each in (FULL_HD, UHD_8K))
    print(f"Time per pixel at 8K: {_seconds(large) / 16 / _seconds(small):.2f}x that at 1080p")


def memory(repeats: int) -> None:
    for quality, prefilter in (("balanced", "fast"), ("high", "accurate")):
        (result,) = _race(UHD_4K, 0, peers=False, quality=quality, prefilter=prefilter)
        print(f"Working memory at 4K, {quality}: {(result.memory or 0) / 1e6:.0f} MB")


def huge(repeats: int) -> None:
    color = np.random.default_rng(0).random((8192, 16384, 3), np.float32)
    denoiser = Denoiser(backend="cpu16", quality="fast", input_scale=1, max_memory=1000)
    tracemalloc.start()
    whole = denoiser.denoise(color)
    working = tracemalloc.get_traced_memory()[1] - whole.nbytes
    # A seam between tiles would cross one of these two strips, which are denoised on their own.
    across, down = denoiser.denoise(color[:128])[:32], denoiser.denoise(color[:, :128])[:, :32]
    pairs = (across, whole[:32]), (down, whole[:, :32])
    seam = max(np.max(np.abs(ours - strip) / (strip + 0.01)) for strip, ours in pairs)
    print(f"16,384 x 8,192 with max_memory=1000: {working / 1e6:.0f} MB, seams of {seam:.1e}")


def model(repeats: int) -> None:
    for variant in ("rt_hdr_alb_nrm_small", "rt_hdr_alb_nrm", "rt_hdr_calb_cnrm_large"):
        plans = [StripPlan(load_variant(variant), 1088, 1920, cores) for cores in (8, 16, 32, 64)]
        print(
            variant, *(f"{plan.threads} cores {Model(plan).busy():.0%}" for plan in plans), sep=", "
        )


if __name__ == "__main__":
    checks = {check.__name__: check for check in (threads, size, memory, huge, model)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--only", action="append", choices=checks)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    for name in arguments.only or checks:
        checks[name](arguments.repeats)
