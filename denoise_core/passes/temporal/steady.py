"""One frame's outcome, from its window."""

from dataclasses import replace

import numpy as np

from ...backends.protocol import Image
from ...errors import Cancelled, QuellError
from ...filter.runner import Runner
from ...monitor import Monitor
from ...options import Options
from ..still import denoise_parts
from .blend import Blend
from .motion import follow
from .sheet import Sheet, prepare
from .window import Window, WindowFrame

# Neighbours with seeds of their own show a likeness near 0; the same noise shows 1.
_SHARED_NOISE = 0.35


def denoise_steady(
    runner: Runner, options: Options, window: Window, monitor: Monitor
) -> dict[str, Image]:
    """The passes to replace. Whichever frames of the window are new meet the network first."""
    everyone = [window.own, *window.neighbours]
    *steps, blending = monitor.split([*(each.sheet is None for each in everyone), 0.3])
    own = _sheet(runner, options, window.own, steps[0])
    if isinstance(own, QuellError):
        raise own
    for number in window.missing:
        monitor.warn(_left_out(number, "It is missing."))
    usable = []
    for member, step in zip(window.neighbours, steps[1:], strict=True):
        sheet = _sheet(runner, options, member, step)
        if isinstance(sheet, QuellError):
            monitor.warn(_left_out(member.frame.number, str(sheet)))
        elif sheet.size != own.size:
            sizes = "It has {1} x {0} pixels, not {3} x {2}.".format(*sheet.size, *own.size)
            monitor.warn(_left_out(sheet.number, sizes))
        else:
            usable.append(sheet)
    if usable and _likeness_of_noise(own, usable[0]) > _SHARED_NOISE:
        monitor.warn(
            "The frames share their noise, so neighbours gain them little. "
            "Render each frame with another seed (in Cycles: Use Animated Seed)."
        )

    blend = Blend(own)
    for side, step in zip((-1, 1), blending.split([1, 1]), strict=True):
        chain = [sheet for sheet in usable if np.sign(sheet.number - own.number) == side]
        for sheet, places in zip(chain, follow(own, chain, monitor), strict=True):
            if not blend.add(sheet, places):
                break
        step.progress(1)
    return own.denoised.finish(blend.pictures())


def _sheet(
    runner: Runner, options: Options, member: WindowFrame, step: Monitor
) -> Sheet | QuellError:
    if member.sheet is None:
        monitor = replace(step, warn=member.warnings.append)
        try:
            member.sheet = prepare(
                member.frame, denoise_parts(runner, options, member.frame, monitor), monitor
            )
        except Cancelled:
            raise
        except QuellError as error:
            member.sheet = error
    return member.sheet


def _left_out(number: int, reason: str) -> str:
    return f"Frame {number} is left out as a neighbour. {reason}"


def _likeness_of_noise(one: Sheet, other: Sheet) -> float:
    """How much the noise of two frames has in common, pixel by pixel: a correlation."""
    sample = np.s_[:: 1 + one.size[0] // 200, :: 1 + one.size[1] // 200, 0]
    grains = []
    for sheet in (one, other):
        noisy = next(iter(sheet.denoised.parts.pictures.values())).pixels[sample]
        clean = next(iter(sheet.denoised.pictures.values()))[sample]
        share = (noisy - clean) / (np.abs(noisy) + np.abs(clean) + 1e-12)
        # Where the network changes little, what it changes is detail and not noise.
        signs = np.sign(share) * ((np.abs(share) > 0.03) & (noisy != 0))
        grains.append(signs - signs.mean())
    energy = max(float(np.sum(grains[0] ** 2 + grains[1] ** 2)) / 2, 0.05 * grains[0].size)
    return float(np.sum(grains[0] * grains[1])) / energy
