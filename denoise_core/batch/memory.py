"""Estimating the memory that a shot will take, from the headers of its files.

`python -m benchmarks.shot_memory` compares these estimates with measured peaks.
"""

import numpy as np

from ..files.frames import PassChoice, frames_in_outline
from ..files.image import Header, read_header
from ..filter.recipes import color_recipe
from ..filter.runner import MEGABYTE, Runner
from ..options import Options
from ..passes import names
from ..passes.selection import select
from .jobs import FileJob, Shot

# The memory of Python itself, with NumPy and OpenImageIO loaded.
_PROGRAM = 90 * MEGABYTE
# While a file larger than this is being denoised, no other is read or written.
_MOST_TO_OVERLAP = 150 * MEGABYTE
# The buffers for reading and writing a file, as a share of its size in memory.
_BUFFERS = 0.1
# Bytes per pixel for a frame (its colour and guides before and after denoising, and sums), and for
# each light pass.
_FRAME, _LIGHT_PASS = 60, 24
# Bytes per pixel with `temporal`: for each frame in the window, for each denoised pass of those
# frames, for blending one pass, and for each neighbour that is blended in.
_NEIGHBOUR, _NEIGHBOURS_PICTURE, _BLENDING, _PER_CONTRIBUTION = 76, 45, 170, 24


def may_read_ahead(header: Header, options: Options) -> bool:
    """Return whether other files may be read and written while this one is being denoised."""
    return options.temporal > 0 or (
        options.max_memory is None and size_in_memory(header) <= _MOST_TO_OVERLAP
    )


def size_in_memory(header: Header) -> int:
    """Return the bytes that a file's pixels take. A part of mixed types is held as full floats."""
    return sum(
        spec.image_pixels() * spec.nchannels * (4 if spec.channelformats else spec.format.size())
        for spec in header.specs
    )


def peak_bytes(job: FileJob, shot: Shot, runner: Runner) -> int:
    """Estimate the peak of main memory, assuming that all files of the shot are like this one."""
    options, files = shot.arguments.options, len(shot.jobs)
    header = read_header(job.source)
    frames = frames_in_outline(header, PassChoice(shot.arguments.pass_names))
    height, width = max((spec.height, spec.width) for spec in header.specs)
    traced = height * width
    pixels, stored = traced // options.subpixels**2, size_in_memory(header)
    stored += sum(size_in_memory(read_header(path)) for path in job.guide_files.values())
    chosen = [select(frame, options.passes) for frame in frames]
    pictures = sum(map(len, chosen))

    guides = 0 if options.lightmap != "none" else 2
    needed = runner.backend.memory_needed(
        color_recipe(runner, options, guides).network, height, width
    )
    peak = _PROGRAM + min(needed, (options.max_memory or np.inf) * MEGABYTE) + _FRAME * traced
    peak += _LIGHT_PASS * pixels * max(sum(map(names.is_light_pass, each)) for each in chosen)
    window = min(2 * options.temporal + 1, files)
    peak += stored * (_BUFFERS + min(window + 2 * may_read_ahead(header, options), files))
    if options.temporal:
        peak += window * pixels * (_NEIGHBOUR * len(frames) + _NEIGHBOURS_PICTURE * pictures)
        peak += pixels * (_BLENDING + _PER_CONTRIBUTION * (window - 1) + 12 * pictures) + stored
    elif options.strength < 1 or options.subpixels > 1 or runner.can_fall_back:
        peak += 24 * pixels * pictures
    return int(peak)
