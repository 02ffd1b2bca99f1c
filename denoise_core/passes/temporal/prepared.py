"""A denoised frame, prepared once for comparing it with each of its neighbours."""

from dataclasses import dataclass, field

import numpy as np

from ...backends.protocol import Image
from ...filter.alpha import is_coverage
from ...filter.arrays import as_array, check_same_size
from ...filter.guided import Picture
from ...filter.recipes import Kind
from ...filter.regions import blur
from ...filter.repair import repaired
from ...monitor import Monitor
from ..frame import Frame
from ..still import DenoisedParts, guides_of
from .native import blank, fill, floats


@dataclass(frozen=True, eq=False)
class Signal:
    """One of a frame's pictures, in four channels."""

    roots: Image
    """The square roots of its denoised values, which are closer to what the eye sees."""
    residual: Image
    """The noisy values less the denoised ones."""
    noise: Image
    """At half size, in one channel: the mean square of what denoising took from the roots."""


@dataclass(frozen=True, eq=False)
class PreparedFrame:
    frame: Frame
    denoised: DenoisedParts
    signals: dict[str, Signal]
    guides: list[Picture]
    """The albedo and the normal, as far as there are any, at the size at which they were traced."""
    sketch: Image
    """What motion is seen in: the light, the albedo's grey and two channels of the normal."""
    vectors: Image | None
    """The Vector pass, if it says anything."""
    most_channels: int
    motions: dict[int, Image] = field(default_factory=dict)
    """How its pixels move on the way to other frames, by their numbers."""

    @property
    def number(self) -> int:
        return self.frame.number

    @property
    def size(self) -> tuple[int, ...]:
        return self.sketch.shape[:2]

    @property
    def threads(self) -> int:
        return self.denoised.threads

    def channels(self, name: str) -> int:
        """How many of a picture's are blended. None if the frame lacks it."""
        pictures = self.denoised.pictures
        return min(pictures[name].shape[2], self.most_channels) if name in pictures else 0


def prepare(frame: Frame, denoised: DenoisedParts, monitor: Monitor) -> PreparedFrame:
    # A denoised alpha is blended with the same weights as its colour, or the two would part.
    color = denoised.parts.passes[frame.roles.color]
    channels = 4 if denoised.options.alpha == "denoise" and is_coverage(color) else 3
    used = np.s_[..., :channels]
    signals = {
        name: signal_of(
            denoised.parts.by_name[name].picture.pixels[used], clean[used], denoised.threads
        )
        for name, clean in denoised.pictures.items()
    }
    roots = signals[frame.roles.color].roots
    given = zip((Kind.ALBEDO, Kind.NORMAL), guides_of(frame, denoised.options), strict=True)
    guides = [
        Picture(kind.name.lower(), repaired(np.atleast_3d(pixels), is_light=False), kind)
        for kind, pixels in given
        if pixels is not None
    ]
    sketch = _sketch(frame, roots, [guide.pixels for guide in guides], denoised.threads)
    vectors = _vectors(frame, roots, monitor)
    return PreparedFrame(frame, denoised, signals, guides, sketch, vectors, channels)


def signal_of(noisy: Image, clean: Image, threads: int) -> Signal:
    roots, residual = blank(clean), blank(clean)
    images = floats(noisy), floats(clean), roots, residual, blank(clean, 1, 2)
    noise = fill("separate", threads, *images, cost=4)
    return Signal(roots, residual, blur(noise, 2) + np.float32(1e-12))


def _sketch(frame: Frame, roots: Image, guides: list[Image], threads: int) -> Image:
    if frame.pixel_filter:
        guides = [frame.pixel_filter.apply(guide) for guide in guides]
    usual = roots[::4, ::4, :3].mean(keepdims=True) + np.float32(1e-12)
    albedo, normal = map(floats, [*guides, roots, roots][:2])  # One that is missing is not read.
    return fill("sketch", threads, len(guides), roots, usual, albedo, normal, blank(roots))


def _vectors(frame: Frame, color: Image, monitor: Monitor) -> Image | None:
    name = frame.roles.vector
    # Vectors with fewer channels look one way only, and which way depends on the renderer.
    if name is None or np.shape(frame.passes[name])[2:] != (4,):
        return None
    vectors = as_array("vector pass", frame.passes[name], (4,))
    vectors = repaired(vectors, "vector pass", monitor, is_light=False)
    check_same_size({"colour": color, "vector pass": vectors})
    return vectors if vectors.any() else None
