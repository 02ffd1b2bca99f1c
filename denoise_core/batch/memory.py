"""The memory that a shot will take, told from its headers.

`python -m benchmarks.shot_memory` sets these figures beside measured peaks.
"""

import numpy as np

from ..files.frames import Guides, frames_in_outline
from ..files.image import Header, read_header
from ..filter.recipes import color_recipe
from ..filter.runner import MEGABYTE, Runner
from ..options import Options
from ..passes import names
from ..passes.selection import select
from .jobs import FileTask, Shot

# Python with NumPy and OpenImageIO.
_PROGRAM = 90 * MEGABYTE
# Beyond this, a file is not read or written while another is being denoised.
_MOST_TO_OVERLAP = 150 * MEGABYTE
# What reading and writing take, as a share of the file.
_BUFFERS = 0.1
# Bytes for each pixel. Of a frame: the colour and the guides, before and after, and sums.
_FRAME, _LIGHT_PASS = 60, 24
# With `temporal`: of each frame in the window, of each of its pictures, and of blending one.
_NEIGHBOUR, _NEIGHBOURS_PICTURE, _BLENDING, _PER_CONTRIBUTION = 76, 45, 170, 24


def overlaps(header: Header, options: Options) -> bool:
    """Whether the files before and after this one may be in memory too."""
    return options.temporal > 0 or (
        options.max_memory is None and size_in_memory(header) <= _MOST_TO_OVERLAP
    )


def size_in_memory(header: Header) -> int:
    """A part whose channels differ in type is held as floats."""
    return sum(
        spec.image_pixels() * spec.nchannels * (4 if spec.channelformats else spec.format.size())
        for spec in header.specs
    )


def peak_bytes(job: FileTask, shot: Shot, runner: Runner) -> int:
    """In main memory, if all files of the shot are like this one."""
    options, files = shot.arguments.options, len(shot.jobs)
    header = read_header(job.source)
    frames = frames_in_outline(header, Guides(shot.arguments.pass_names))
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
    peak += _LIGHT_PASS * pixels * max(sum(map(names.is_light, each)) for each in chosen)
    window = min(2 * options.temporal + 1, files)
    peak += stored * (_BUFFERS + min(window + 2 * overlaps(header, options), files))
    if options.temporal:
        peak += window * pixels * (_NEIGHBOUR * len(frames) + _NEIGHBOURS_PICTURE * pictures)
        peak += pixels * (_BLENDING + _PER_CONTRIBUTION * (window - 1) + 12 * pictures) + stored
    elif options.strength < 1 or options.subpixels > 1 or runner.can_fall_back:
        peak += 24 * pixels * pictures
    return int(peak)
