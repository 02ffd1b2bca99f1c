"""Adding up the noisy frames with the blend's weights, as if one frame had all their samples."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from ..backends.device_arrays import on_device
from ..backends.protocol import Image, Memory
from ..correct.early_stops import surplus_of
from ..filter.guided import Guidance
from ..filter.native import blank, fill, floats
from ..filter.picture import Picture
from .prepared import PreparedFrame


@dataclass(frozen=True, eq=False)
class Contribution:
    neighbour: PreparedFrame
    warp: Image
    factors: Image
    """The neighbour's weights, as `Blend.add` gave them."""


@dataclass(frozen=True, eq=False)
class Accumulation:
    own: PreparedFrame
    contributions: Sequence[Contribution]
    weight: Image
    memory: Memory
    """Where subpixels are added up. A GPU keeps a frame's subpixels for all of its windows."""

    def noisy(self, name: str, blended: Image) -> Image:
        """Add the frames' mean noise to the blended picture. It holds the detail that they lost."""
        decompositions = (frame.decomposition_beside(self.own, name) for frame in self._frames)
        return blended + self._mean([each.residual for each in decompositions])

    def shared_samples(self) -> tuple[Image, Image] | None:
        """Give the frame's shared sample and the weighted mean of all frames', if all have one."""
        samples = [each for frame in self._frames if (each := frame.shared_sample) is not None]
        return (samples[0], self._mean(samples)) if len(samples) == len(self._frames) else None

    def subpixels(self, name: str) -> Image:
        return self._mean_of(lambda frame: frame.cleaned[name].noisy, self.own.channels(name))

    def guidance(self) -> Guidance:
        def mean(index: int, own: Picture) -> Picture:
            sums = self._mean_of(lambda frame: frame.guides[index], 3, is_light=False)
            fine = sums.__getitem__ if own.subpixels else None
            return replace(own, pixels=own.pixels if fine else sums, subpixels=fine)

        guides = [mean(*each) for each in enumerate(self.own.guides)]
        guidance = replace(
            self.own.parts.guidance, guides=guides, islands=None, counts=self._counts()
        )
        return replace(guidance, prefiltered={}) if len(self.own.decompositions) > 1 else guidance

    def _counts(self) -> Callable[[slice], Image] | None:
        """Make sample counts from which `early_stops` finds as much lost light as each frame has.

        A mean of N frames loses as much light as one, but its noise follows its counts only 1/N as
        closely. So their differences are made N times as large.
        """
        guidances = [frame.parts.guidance for frame in self._frames]
        if not ((down := guidances[0].pixel_filter) and all(each.counts for each in guidances)):
            return None
        counts = (each.counts(slice(None)) for each in guidances if each.counts)
        found = [surplus_of(each, down) for each in counts]
        if not (uneven := [each for each in found if each is not None]):
            return None
        surpluses = [np.zeros_like(uneven[0]) if each is None else each for each in found]
        weight = self.weight.repeat(down.count, 0).repeat(down.count, 1)
        joined = weight * self._mean(surpluses, is_light=False)[..., :1] + np.float32(1)
        return lambda rows: joined[rows]

    @property
    def _frames(self) -> list[PreparedFrame]:
        return [self.own, *(each.neighbour for each in self.contributions)]

    def _mean_of(
        self, pick: Callable[[PreparedFrame], Picture], channels: int, *, is_light: bool = True
    ) -> Image:
        pictures = map(pick, self._frames)
        images = [self.memory.keep(p, p.traced) if p.subpixels else p.pixels for p in pictures]
        if on_device(images[0]):
            return self._mean_on_device(images, channels, is_light=is_light)
        return self._mean(images, is_light=is_light)[..., :channels]

    def _mean(self, images: Sequence[Image], *, is_light: bool = True) -> Image:
        (own, *sources), others = map(floats, images), self.contributions
        # The nearest subpixel is near enough.
        smooth = not is_light and len(own) == len(self.weight)
        warps = [each.warp for each in others]
        weights = [each.factors if is_light else each.factors[..., 3:] for each in others]
        given = smooth, len(others), sources, warps, weights, own, self.weight, blank(own)
        return fill("accumulate", self.own.threads, *given)

    def _mean_on_device(self, images: Sequence[Image], channels: int, *, is_light: bool) -> Image:
        """Accumulate subpixels as `reproject.c` does, with array operations that a GPU runs."""
        own, *sources = (image[..., :channels] for image in images)
        (height, width), fine = own.shape[:2], len(own) // len(self.weight)
        sums = np.broadcast_to(own, (height, width, channels)).copy()
        total, uploaded = self._uploaded
        for source, (warp, factors) in zip(sources, uploaded, strict=True):
            weights = factors[..., :channels] if is_light else factors[..., 3:]
            corners = np.floor(fine * warp[..., :2] + 0.5).astype(np.int32)
            for row, column in product(range(fine), repeat=2):
                rows = (corners[..., 1] + row).clip(0, height - 1)
                columns = (corners[..., 0] + column).clip(0, width - 1)
                sums[row::fine, column::fine] += weights * source[rows, columns]
        by_pixel = sums.reshape(-1, fine, width // fine, fine, channels)
        by_pixel /= total[:, None, :, None]
        return sums

    @cached_property
    def _uploaded(self) -> tuple[Image, list[tuple[Image, Image]]]:
        upload = self.memory.upload
        return upload(self.weight), [
            (upload(e.warp), upload(e.factors)) for e in self.contributions
        ]


def bytes_to_accumulate(frame: PreparedFrame, neighbours: int) -> int:
    """Estimate the memory for the subpixels of a window of such frames, and for their means."""
    down = frame.parts.guidance.pixel_filter
    image = frame.motion_features.nbytes * (down.count**2 if down else 1)
    return image * (len(frame.decompositions) + len(frame.guides)) * (neighbours + 3)
