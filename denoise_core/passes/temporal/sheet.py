"""A denoised frame, prepared once for comparing it with each of its neighbours."""

from dataclasses import dataclass, field

import numpy as np

from ...backends.protocol import Image
from ...filter.arrays import as_array, check_same_size
from ...filter.bands import in_bands
from ...filter.regions import blur
from ...filter.repair import repaired
from ...monitor import Monitor
from ..frame import Frame
from ..still import DenoisedParts
from .sampling import Padded, Planes, half_of, halved, squared_length

# Even a picture without noise may be off by this share of its squared values.
_LEAST_NOISE = 1e-4
# The network errs most at edges, so there frames differ more without anything having changed.
_SLACK_PER_DETAIL = 3


@dataclass(frozen=True, eq=False)
class Layer:
    """One of a frame's pictures."""

    roots: Padded
    """The square roots of its denoised values, which are closer to what the eye sees."""
    noise: Image
    """At half size: the mean square of what the network took away from the roots."""
    slack: Image
    """At half size: the square of the unit in which a neighbour's difference is judged."""


@dataclass(frozen=True, eq=False)
class Sheet:
    number: int
    denoised: DenoisedParts
    layers: dict[str, Layer]
    guides: Padded | None
    """The albedo's grey, and the first two channels of the normal if there is one."""
    vectors: Planes | None
    """The Vector pass, if it says anything."""
    has_vector_pass: bool
    """Even an empty one, as it is both under motion blur and when nothing moves."""
    flows: dict[int, Planes] = field(default_factory=dict)
    """The motion that has been estimated towards other frames, by their numbers."""

    @property
    def color(self) -> Layer:
        return next(iter(self.layers.values()))

    @property
    def size(self) -> tuple[int, ...]:
        return self.color.roots.inside.shape[1:]


def prepare(frame: Frame, denoised: DenoisedParts, monitor: Monitor) -> Sheet:
    # A denoised alpha is blended with the same weights as its colour, or the two would part.
    channels = 4 if denoised.options.alpha == "denoise" else 3
    layers = {
        name: _layer(denoised.parts.pictures[name].pixels, clean[..., :channels], denoised.threads)
        for name, clean in denoised.pictures.items()
    }
    color = denoised.pictures[frame.roles.color]
    guides, vectors = _guides(frame, denoised.threads), _vectors(frame, color, monitor)
    return Sheet(frame.number, denoised, layers, guides, vectors, frame.roles.vector is not None)


def _layer(noisy: Image, clean: Image, threads: int) -> Layer:
    height, width, channels = clean.shape
    roots = Padded(channels, height, width)
    noise, detail = np.empty((2, (height + 1) // 2, (width + 1) // 2), np.float32)

    def measure_noise(rows: slice) -> None:
        band = roots.inside[:, rows] = _roots(clean[rows])
        removed = squared_length(_roots(noisy[rows, :, :channels]) - band)
        noise[half_of(rows)] = halved(removed + _LEAST_NOISE * squared_length(band))

    def measure_detail(rows: slice) -> None:
        detail[half_of(rows)] = halved(squared_length(roots.detail(rows)))

    in_bands(measure_noise, clean.shape, threads)
    roots.fill_border()
    in_bands(measure_detail, clean.shape, threads)
    smooth = blur(noise, 2) + 1e-12
    return Layer(roots, smooth, smooth + _SLACK_PER_DETAIL * blur(detail, 1))


def _roots(image: Image) -> Planes:
    return np.sqrt(np.maximum(np.moveaxis(image, 2, 0), 0, order="C"))


def _guides(frame: Frame, threads: int) -> Padded | None:
    names = [name for name in (frame.roles.albedo, frame.roles.normal) if name]
    if not frame.roles.albedo:
        return None
    albedo, *normals = (as_array(name, frame.passes[name], (1, 3, 4)) for name in names)
    guides = Padded(1 + 2 * len(normals), *albedo.shape[:2])

    def work(rows: slice) -> None:
        planes = np.moveaxis(repaired(albedo[rows])[..., :3], 2, 0)
        guides.inside[0, rows] = np.clip(planes, 0, 1, order="C").mean(axis=0)
        for normal in normals:
            guides.inside[1:, rows] = np.moveaxis(repaired(normal[rows])[..., :2], 2, 0).clip(-1, 1)

    in_bands(work, albedo.shape, threads)
    guides.fill_border()
    return guides


def _vectors(frame: Frame, color: Image, monitor: Monitor) -> Planes | None:
    name = frame.roles.vector
    # Vectors with fewer channels look one way only, and which way depends on the renderer.
    if name is None or np.shape(frame.passes[name])[2:] != (4,):
        return None
    vectors = repaired(as_array("vector pass", frame.passes[name], (4,)), "vector pass", monitor)
    check_same_size({"colour": color, "vector pass": vectors})
    return np.moveaxis(vectors, 2, 0) if vectors.any() else None
