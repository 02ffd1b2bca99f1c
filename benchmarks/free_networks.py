"""The time that Quell adds to a render when its networks cost nothing, as on a very fast card.

Run it with a Python that has `bpy`, on Linux: `python -m benchmarks.free_networks`.
"""

import argparse
import time
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

from .blender_host import ADDON, installed, seconds


class Case(NamedTuple):
    size: tuple[int, int]
    subpixels: int
    temporal: int = 0


CASES = {
    "1080p": Case((1920, 1080), 2),
    "1080p-3x3": Case((1920, 1080), 3),
    "1080p-4x4": Case((1920, 1080), 4),
    "4K": Case((3840, 2160), 2),
    "temporal": Case((1920, 1080), 2, temporal=2),
}
_SAMPLES, _SHOT = 16, 3


@contextmanager
def free_networks() -> Iterator[list[float]]:
    """Have each network give its input back. The list gets the seconds that this takes."""
    taken = []

    def run(
        _: Any, network: Any, how: Any, sources: Any, target: Any, origin: Any, *more: Any
    ) -> None:
        start, (top, left), (height, width) = time.perf_counter(), origin, target.shape[:2]
        # With 0.5 in place of its features, a blending network trusts every neighbour.
        is_blend = len(sources) == 3 and not how.hdr
        target[...] = 0.5 if is_blend else sources[0][top : top + height, left : left + width]
        taken.append(time.perf_counter() - start)

    with mock.patch(f"{ADDON}.denoise_core.backends.cpu.backend.Cpu.run", run):
        yield taken


def default_cube(size: tuple[int, int], samples: int) -> Any:
    scene = import_module("bpy").context.scene
    scene.render.engine, scene.cycles.samples, scene.cycles.max_bounces = "CYCLES", samples, 0
    scene.render.resolution_x, scene.render.resolution_y = size
    scene.quell.enabled = scene.cycles.use_denoising = False
    return scene


def plain_seconds(size: tuple[int, int], samples: int) -> float:
    default_cube(size, samples)
    return seconds(import_module("bpy").ops.render.render)


def quell_seconds(case: Case, samples: int) -> float:
    """For a frame. In a shot, that is the last one, which brings one new frame into the window."""
    bpy, scene = import_module("bpy"), default_cube(case.size, samples)
    scene.quell.every_render = True
    scene.quell.subpixels, scene.quell.temporal = case.subpixels, case.temporal
    scene.frame_end, scene.render.filepath = _SHOT, bpy.app.tempdir
    scene.render.image_settings.file_format = "BMP"  # The plain render compresses no file either.
    with free_networks() as taken:
        clock = [time.perf_counter()]
        bpy.app.handlers.render_post.append(
            lambda *_: clock.append(time.perf_counter() - sum(taken))
        )
        bpy.ops.render.render(animation=bool(case.temporal))
        bpy.app.handlers.render_post.pop()
    return clock[-1] - clock[-2]


def bytes_written() -> int:
    fields = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    return int(fields["write_bytes"])


def main() -> None:
    from .quality.sheets import print_table

    parser = argparse.ArgumentParser("python -m benchmarks.free_networks", description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--repeats", type=int, default=3, help="runs, of which the fastest counts")
    arguments, rows = parser.parse_args(), []
    import_module("bpy").ops.preferences.addon_enable(module=ADDON)
    quell_seconds(Case((64, 64), 2), _SAMPLES)  # Loads the modules and the weights.
    for name in arguments.cases:
        case = CASES[name]
        samples = round(_SAMPLES / case.subpixels**2) * case.subpixels**2
        plains, ours, before = [], [], bytes_written()
        for _ in range(arguments.repeats):
            plains.append(plain_seconds(case.size, samples))
            before = bytes_written()
            ours.append(quell_seconds(case, samples))
        plain, added = min(plains), min(ours) - min(plains)
        rows.append(
            {
                "Case": name,
                "Plain render": f"{plain:.2f} s",
                "Added": f"{added:.2f} s",
                "Share": f"{added / plain:.2f}",
                "Written": f"{(bytes_written() - before) / 1e6:.0f} MB",
            }
        )
    import_module("bpy").ops.preferences.addon_disable(module=ADDON)
    print_table(rows)


if __name__ == "__main__":
    with installed():
        main()
