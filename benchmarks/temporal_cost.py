"""The time that `temporal=2` adds to a 1080p frame: `python -m benchmarks.temporal_cost`."""

import time
from dataclasses import replace
from statistics import median

import numpy as np

from denoise_core.filter.runner import Runner
from denoise_core.options import Options
from denoise_core.passes.buffers import RenderBuffers
from denoise_core.passes.roles import Roles
from denoise_core.pipeline import Denoised, denoise_frames

SIZE = (1080, 1920)
SPEED = 3.3
FRAMES = 8


def panning_frame(number: int, roles: Roles) -> RenderBuffers:
    rows, columns = np.indices(SIZE, np.float32)
    waves = np.sin((columns - SPEED * number) / 9 + np.sin(rows / 14))[..., None]
    albedo = 0.5 + waves * np.array([0.3, 0.2, 0.1], np.float32)
    noise = np.random.default_rng(number).random(albedo.shape, np.float32)
    vector = np.broadcast_to(np.array([-SPEED, 0, -SPEED, 0], np.float32), (*SIZE, 4))
    passes = {"color": albedo * noise, "albedo": albedo, "normal": albedo, "vector": vector.copy()}
    return RenderBuffers(passes, roles, number)


def seconds_a_frame(frames: list[RenderBuffers], radius: int) -> float:
    """Return the median time of frames that have all neighbours and add one frame to the window."""
    options, times = Options.of(quality="high", temporal=radius), []
    for outcome in denoise_frames(Runner(options), options, frames):
        assert isinstance(outcome, Denoised)
        assert not outcome.warnings
        times.append(time.perf_counter())
    return median(np.diff(times)[1:-2])


def main() -> None:
    roles = Roles("color", albedo="albedo", normal="normal", vector="vector")
    frames = [panning_frame(number, roles) for number in range(FRAMES)]
    blind = [replace(frame, roles=replace(roles, vector=None)) for frame in frames]
    alone = seconds_a_frame(frames, 0)
    print(f"One high denoise: {alone:.2f} s")
    for name, shot in {"With vectors": frames, "With optical flow": blind}.items():
        added = seconds_a_frame(shot, 2) - alone
        print(f"{name}: {added:.2f} s more, {added / alone:.2f}x one denoise")


if __name__ == "__main__":
    main()
