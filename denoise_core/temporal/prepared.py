"""A denoised frame, prepared once for comparing it with each of its neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..backends.protocol import Image
from ..correct.set_aside import Cleaned
from ..correct.stage import CleanedFrame
from ..filter.arrays import as_array, check_same_size
from ..filter.native import blank, fill, floats
from ..filter.picture import Picture
from ..filter.regions import blur
from ..filter.repair import repaired
from ..monitor import Monitor
from ..passes.buffers import RenderBuffers
from ..passes.parts import Parts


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
class PreparedFrame(CleanedFrame):
    number: int
    signals: dict[str, Signal]
    surfaces: Image
    """What tells one from another: the roots of the albedo, and the normal along a diagonal."""
    sketch: Image
    """What motion is seen in: the light, the albedo's grey and two channels of the normal."""
    vectors: Image | None
    """The Vector pass, if it says anything."""
    shared_sample: Image | None
    """In four channels."""
    motions: dict[int, Image] = field(default_factory=dict)
    """How its pixels move on the way to other frames, by their numbers."""

    @property
    def guides(self) -> Sequence[Picture]:
        return self.parts.guidance.guides

    @property
    def size(self) -> tuple[int, ...]:
        return self.sketch.shape[:2]

    @property
    def threads(self) -> int:
        return self.parts.threads

    def channels(self, name: str) -> int:
        """How many of a picture's channels are blended."""
        return _channels(self.cleaned[name])

    def signal_beside(self, other: "PreparedFrame", name: str) -> Signal:
        """A picture in the channels that another frame blends. Only one may have a noisy alpha."""
        if other.channels(name) == self.channels(name):
            return self.signals[name]
        return _signal(self.cleaned[name], other.channels(name), self.threads)


def _channels(picture: Cleaned) -> int:
    # A denoised alpha is blended with the same weights as its colour, or the two would part.
    return min(picture.clean.shape[2], 4 if picture.noisy.has_noisy_alpha else 3)


def prepare(buffers: RenderBuffers, frame: CleanedFrame, monitor: Monitor) -> PreparedFrame:
    parts, cleaned, shared = frame.parts, frame.cleaned, buffers.shared_sample
    signals = {
        name: _signal(each, _channels(each), parts.threads) for name, each in cleaned.items()
    }
    roots = signals[parts.color].roots
    vectors = _vectors(buffers, roots, monitor)
    if shared is not None:
        shared = fill("bound_light", parts.threads, floats(shared), blank(shared))
    return PreparedFrame(
        parts,
        frame.findings,
        cleaned,
        buffers.number,
        signals,
        *_sketch(parts, roots),
        vectors,
        shared,
    )


def _signal(picture: Cleaned, channels: int, threads: int) -> Signal:
    return signal_of(picture.noisy.pixels[..., :channels], picture.clean[..., :channels], threads)


def signal_of(noisy: Image, clean: Image, threads: int) -> Signal:
    roots, residual = blank(clean), blank(clean)
    images = floats(noisy), floats(clean), roots, residual, blank(clean, 1, 2)
    noise = fill("separate", threads, *images, cost=4)
    return Signal(roots, residual, blur(noise, 2) + np.float32(1e-12))


def _sketch(parts: Parts, roots: Image) -> tuple[Image, Image]:
    guides = [guide.pixels for guide in parts.guidance.guides]
    usual = roots[::4, ::4, :3].mean(keepdims=True) + np.float32(1e-12)
    albedo, normal = map(floats, [*guides, roots, roots][:2])  # One that is missing is not read.
    made = blank(roots), blank(roots)
    fill("sketch", parts.threads, len(guides), roots, usual, albedo, normal, *made)
    return made


def _vectors(buffers: RenderBuffers, color: Image, monitor: Monitor) -> Image | None:
    name = buffers.roles.vector
    # Vectors with fewer channels look one way only, and which way depends on the renderer.
    if name is None or np.shape(given := buffers.pixels[name])[2:] != (4,):
        return None
    vectors = as_array("vector pass", given, (4,))
    vectors = repaired(vectors, "vector pass", monitor, is_light=False)
    check_same_size({"colour": color, "vector pass": vectors})
    return vectors if vectors.any() else None
