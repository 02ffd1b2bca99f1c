"""Denoising the coverage of Cryptomatte.

A run of the network for each ID would take hours. So IDs that seldom meet share a channel, and a
channel's clean coverage is divided among the IDs near each pixel.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product

import numpy as np

from ..backends.protocol import Image
from ..filter.arrays import as_array
from ..filter.guided import Guidance, denoise_guided
from ..filter.picture import Kind, Picture
from ..filter.pixel_filter import PixelFilter
from ..filter.regions import Indices, spread
from ..filter.repair import repaired
from ..filter.runner import Runner
from ..monitor import Monitor
from ..options import Options
from ..passes import names
from ..passes.buffers import RenderBuffers
from ..passes.cryptomatte import filter_ranks

_CHANNELS = 6
# The filter that finds the IDs near a pixel. Its width limits how far an ID may spread.
_NEARBY = (1 / 16, 4 / 16, 6 / 16, 4 / 16, 1 / 16)
# The halo that the network leaves beside a sharp edge is below this share of the largest coverage.
_HALO = 0.01


def denoise_mattes(
    runner: Runner, options: Options, buffers: RenderBuffers, clean: Image, monitor: Monitor
) -> dict[str, Image]:
    """Return the denoised Cryptomatte passes. They add up to the alpha of `clean`, the colour."""
    own = [name for name in buffers.passes if not names.is_copy(name, buffers.copies)]
    mattes = sorted({names.cryptomatte_ranks(name, own) for name in own} - {()})
    noisy = np.atleast_3d(buffers.noisy(buffers.roles.color))
    alpha = [
        repaired(each[..., 3:])
        if each.shape[2] == 4
        else np.ones((*clean.shape[:2], 1), np.float32)
        for each in (noisy, clean)
    ]
    roles = {Kind.ALBEDO: buffers.roles.albedo, Kind.NORMAL: buffers.roles.normal}
    guides = [
        Picture(name, repaired(np.atleast_3d(buffers.pixels[name])), kind)
        for kind, name in roles.items()
        if name and mattes
    ]
    result: dict[str, Image] = {}
    pixels = buffers.pixels
    for ranks, step in zip(mattes, monitor.split([1] * len(mattes)), strict=True):
        sources = (pixels[buffers.noisy_name(name)] for name in ranks)
        passes = [
            as_array(f"pass {name}", each, (4,)) for name, each in zip(ranks, sources, strict=True)
        ]
        matte = _denoised(
            options,
            passes,
            alpha,
            partial(_clean_planes, runner, options, guides, monitor=step),
        )
        result |= dict(zip(ranks, np.split(matte, len(ranks), axis=2), strict=True))
    return result


def _denoised(
    options: Options,
    passes: Sequence[Image],
    alpha: Sequence[Image],
    clean_planes: Callable[[Image], Image],
) -> Image:
    """Denoise the passes of one matte, and return them as the channels of one image.

    `alpha` holds the picture's alpha before and after denoising.
    """
    matte = np.concatenate(passes, axis=2, dtype=np.float32)
    matte[..., 1::2] = np.nan_to_num(matte[..., 1::2], posinf=0).clip(0)
    nearby = filter_ranks([matte], PixelFilter(1, 0, _NEARBY, options.wrap, options.thread_count))
    # Inside an object there is nothing to clean.
    edges = (nearby != matte).any(axis=2) & (nearby[..., 1] < 1 - 1e-6) | (alpha[0] != alpha[1])[
        ..., 0
    ]
    if not edges.any():
        return matte
    ids, channel_of = _channels(matte, nearby[edges])

    def channels(pairs: Image) -> Indices:
        return channel_of[
            np.searchsorted(ids, pairs.view(np.uint32)[..., ::2]).clip(0, len(ids) - 1)
        ]

    planes = _by_channel(matte[..., 1::2], channels(matte))
    clean = clean_planes(planes)[edges]
    pairs, own = nearby[edges], channels(nearby[edges])
    gains = clean / np.maximum(_by_channel(pairs[:, 1::2], own), 1e-12)
    coverage = pairs[:, 1::2] * np.take_along_axis(gains, own, 1)
    coverage = np.where(coverage > _HALO * coverage.max(axis=1, keepdims=True), coverage, 0)
    coverage += 1e-9 * pairs[:, 1::2] * ~coverage.any(axis=1, keepdims=True)
    # A sample that scatters in a volume has no ID, so there the total is noisy as well.
    is_partial = spread(np.abs(planes.sum(axis=2, keepdims=True) - alpha[0]) > 1e-4, 1)[edges]
    total = np.where(
        is_partial, clean.sum(axis=1, keepdims=True).clip(0, alpha[1][edges]), alpha[1][edges]
    )
    coverage *= total / np.maximum(coverage.sum(axis=1, keepdims=True), 1e-30)
    order = (-coverage).argsort(axis=1, kind="stable")
    coverage, found = (np.take_along_axis(each, order, 1) for each in (coverage, pairs[:, ::2]))
    matte[edges] = np.stack([np.where(coverage > 0, found, 0), coverage], -1).reshape(pairs.shape)
    return matte


def _channels(matte: Image, mixed: Image) -> tuple[Indices, Indices]:
    """Return the sorted IDs, and a channel for each: the one where it meets other IDs least."""
    ids = np.unique(matte.view(np.uint32)[..., ::2][matte[..., 1::2] > 0])
    met = mixed[mixed[:, 3] > 0]
    firsts, seconds = np.searchsorted(ids, met.view(np.uint32)[:, [0, 2]]).T
    codes = np.r_[firsts * len(ids) + seconds, seconds * len(ids) + firsts]
    codes, counts = np.unique(codes, return_counts=True)
    owners, others = np.divmod(codes, len(ids))
    starts = np.searchsorted(owners, np.arange(len(ids) + 1))
    channel_of = np.full(len(ids), _CHANNELS)
    for index in np.argsort(-np.bincount(owners, counts, len(ids)), kind="stable"):
        own = slice(starts[index], starts[index + 1])
        clashes = np.bincount(channel_of[others[own]], counts[own], _CHANNELS + 1)
        channel_of[index] = clashes[:_CHANNELS].argmin()
    return ids, channel_of


def _by_channel(coverage: Image, channels: Indices) -> Image:
    return np.stack([(coverage * (channels == each)).sum(-1) for each in range(_CHANNELS)], -1)


def _clean_planes(
    runner: Runner, options: Options, guides: Sequence[Picture], planes: Image, monitor: Monitor
) -> Image:
    """Denoise the channels of coverage, as a mean of four runs whose errors differ.

    The runs take the channels and their negative, each as coverage and as a colour.
    """
    options = Options(options.quality, "fast", hdr=False, srgb=True, wrap=options.wrap)
    clean, used = np.zeros_like(planes), [at for at in (0, 3) if planes[..., at : at + 3].any()]
    runs = list(product(used, (Kind.COVERAGE, Kind.COLOR), (False, True)))
    for (at, kind, negative), step in zip(runs, monitor.split([1] * len(runs)), strict=True):
        pixels = planes[..., at : at + 3]
        pictures = [Picture("matte", 1 - pixels if negative else pixels, kind, mirrored=negative)]
        (result,) = denoise_guided(runner, Guidance(options, guides), pictures, step)
        clean[..., at : at + 3] += (1 - result if negative else result) / 4
    return clean
