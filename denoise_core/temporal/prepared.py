"""A denoised frame, prepared once for comparing it with each of its neighbours."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from ..backends.protocol import Image
from ..correct.outliers import Cleaned
from ..correct.steps import CleanedFrame
from ..filter.arrays import as_array, check_same_size
from ..filter.native import blank, fill, floats
from ..filter.picture import Picture
from ..filter.regions import blur
from ..filter.repair import repaired
from ..monitor import Monitor
from ..passes.buffers import RenderBuffers
from ..passes.parts import Parts


@dataclass(frozen=True, eq=False)
class Decomposition:
    """A picture split into its denoised values and its noise. Images have four channels."""

    sqrt_color: Image
    """The square roots of the denoised values, which are closer to what the eye sees."""
    residual: Image
    """The noisy values less the denoised ones."""
    noise: Image
    """The variance of the noise in `sqrt_color`, at half size and in one channel."""


@dataclass(frozen=True, eq=False)
class PreparedFrame(CleanedFrame):
    number: int
    decompositions: dict[str, Decomposition]
    """One for each of the frame's parts, by name."""
    surfaces: Image
    """What distinguishes surfaces: the albedo's square root, and the normal along a diagonal."""
    motion_features: Image
    """What optical flow follows: the light, the albedo's grey and two channels of the normal."""
    vectors: Image | None
    """The Vector pass, unless it is missing or all zero."""
    shared_sample: Image | None
    """The sample that all frames share, widened to four channels."""
    motions: dict[int, Image] = field(default_factory=dict)
    """How its pixels move on the way to other frames, by their numbers."""

    @property
    def guides(self) -> Sequence[Picture]:
        return self.parts.guidance.guides

    @property
    def size(self) -> tuple[int, ...]:
        return self.motion_features.shape[:2]

    @property
    def threads(self) -> int:
        return self.parts.threads

    def channels(self, name: str) -> int:
        """Count the channels of a picture that are blended with its neighbours."""
        return _channels(self.cleaned[name])

    def decomposition_beside(self, other: "PreparedFrame", name: str) -> Decomposition:
        """Give a picture with the channels that another frame blends.

        The two differ where only one of the frames has a noisy alpha.
        """
        if other.channels(name) == self.channels(name):
            return self.decompositions[name]
        return _decompose_picture(self.cleaned[name], other.channels(name), self.threads)


def _channels(picture: Cleaned) -> int:
    # A denoised alpha is blended with the same weights as its colour, or the two would part.
    return min(picture.clean.shape[2], 4 if picture.noisy.has_noisy_alpha else 3)


def prepare(buffers: RenderBuffers, frame: CleanedFrame, monitor: Monitor) -> PreparedFrame:
    parts, cleaned, shared = frame.parts, frame.cleaned, buffers.shared_sample
    decompositions = {
        name: _decompose_picture(each, _channels(each), parts.threads)
        for name, each in cleaned.items()
    }
    sqrt_color = decompositions[parts.color].sqrt_color
    vectors = _vectors(buffers, sqrt_color, monitor)
    if shared is not None:
        shared = fill("bound_light", parts.threads, floats(shared), blank(shared))
    return PreparedFrame(
        parts,
        frame.findings,
        cleaned,
        buffers.number,
        decompositions,
        *_surfaces_and_motion_features(parts, sqrt_color),
        vectors,
        shared,
    )


def _decompose_picture(picture: Cleaned, channels: int, threads: int) -> Decomposition:
    return decompose(picture.noisy.pixels[..., :channels], picture.clean[..., :channels], threads)


def decompose(noisy: Image, clean: Image, threads: int) -> Decomposition:
    sqrt_color, residual = blank(clean), blank(clean)
    images = floats(noisy), floats(clean), sqrt_color, residual, blank(clean, 1, 2)
    noise = fill("separate", threads, *images, cost=4)
    return Decomposition(sqrt_color, residual, blur(noise, 2) + np.float32(1e-12))


def _surfaces_and_motion_features(parts: Parts, sqrt_color: Image) -> tuple[Image, Image]:
    guides = [guide.pixels for guide in parts.guidance.guides]
    usual = sqrt_color[::4, ::4, :3].mean(keepdims=True) + np.float32(1e-12)
    # The colour stands in for a missing guide, which the kernel does not read.
    albedo, normal = map(floats, [*guides, sqrt_color, sqrt_color][:2])
    made = blank(sqrt_color), blank(sqrt_color)
    fill("describe_frame", parts.threads, len(guides), sqrt_color, usual, albedo, normal, *made)
    return made


def _vectors(buffers: RenderBuffers, color: Image, monitor: Monitor) -> Image | None:
    name = buffers.roles.vector
    # Vectors with fewer channels look one way only, and which way depends on the renderer.
    if name is None or np.shape(given := buffers.pixels[name])[2:] != (4,):
        return None
    vectors = as_array("vector pass", given, (4,))
    vectors = repaired(vectors, "vector pass", monitor, is_light=False)
    check_same_size({"colour": color, "vector pass": vectors})
    return np.ascontiguousarray(vectors) if vectors.any() else None
