"""Denoising each UV island of a bake by itself, so that unrelated islands cannot tint it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..backends.device_arrays import to_host
from ..backends.protocol import Image
from ..errors import QuellError
from ..filter.arrays import any_array
from ..filter.guided import Guidance, denoise_guided
from ..filter.picture import Picture
from ..filter.regions import NOWHERE, Indices, label_parts, nearest
from ..filter.runner import Runner
from ..monitor import Monitor
from ..network.graph import align
from ..passes.buffers import Atlas

# The least margin around an island, in texels. It is filled by mirroring the island.
_SURROUND = 4
# The widest margin, in texels, that is filled from the islands that it meets on the mesh.
_REACH = 32


def denoise_islands(
    runner: Runner, guidance: Guidance, pictures: Sequence[Picture], monitor: Monitor
) -> list[Image]:
    """Denoise the pictures island by island. They must lie in main memory, to be cut up there.

    `guidance.islands` is an `Atlas`, a mask, or a whole number for each island with 0 for unused
    texels.
    """
    islands = guidance.islands
    atlas = islands if isinstance(islands, Atlas) else Atlas(islands)
    labels = _labels(atlas.labels, pictures[0].pixels.shape[:2])
    atlas = replace(atlas, labels=labels)
    members = _members(labels)
    if len(members[0]) == labels.size:
        return denoise_guided(runner, guidance, pictures, monitor)
    results = [np.array(picture.pixels, np.float32, order="C") for picture in pictures]
    options = replace(guidance.options, wrap="none")
    for texels, step in zip(members, monitor.split([len(each) for each in members]), strict=True):
        place = np.divmod(texels, labels.shape[1])
        if not any(each.pixels[(*place, slice(3))].any() for each in pictures):
            step.progress(1)
            continue
        inside, sources = _extended(*place, atlas, int(labels.flat[texels[0]]))
        cut, guides = (
            [replace(each, pixels=each.pixels[sources], target=None) for each in some]
            for some in (pictures, guidance.guides)
        )
        clean = denoise_guided(runner, Guidance(options, guides), cut, step)
        for result, island in zip(results, clean, strict=True):
            result[(*place, slice(3))] = island[(*inside, slice(3))]
    return results


def _labels(given: Any, size: tuple[int, ...]) -> Indices:
    labels = to_host(any_array("map of islands", given))
    if labels.dtype.kind not in "biu" or labels.shape not in (size, (*size, 1)):
        raise QuellError(
            f"The islands hold {labels.dtype} values in the shape {labels.shape}. "
            f"Give whole numbers or a mask in the picture's shape, {size}."
        )
    if not labels.any():
        raise QuellError("No texel lies in an island, so there is nothing to denoise.")
    return label_parts(labels.reshape(size)) if labels.dtype == bool else labels.reshape(size)


def _members(labels: Indices) -> list[Indices]:
    """Return the flat indices of each island's texels."""
    used = np.flatnonzero(labels)
    used = used[np.argsort(labels.ravel()[used], kind="stable")]
    return np.split(used, np.flatnonzero(np.diff(labels.ravel()[used])) + 1)


def _extended(
    rows: Indices, columns: Indices, atlas: Atlas, label: int
) -> tuple[tuple[Indices, Indices], tuple[Indices, Indices]]:
    """Lay an island out in a box with a margin around it.

    Return where its texels lie in the box, and which texel of the atlas fills each place. Where no
    other island continues it, it is mirrored. Repeating the outline instead would draw streaks,
    which the network keeps as detail.
    """
    beyond, width = atlas.beyond if label in atlas.with_seams else None, atlas.labels.shape[1]
    reach = min(_REACH, int(np.sqrt(len(rows))) + _SURROUND) if beyond else _SURROUND
    corner = int(rows.min()) - reach, int(columns.min()) - reach
    inside = rows - corner[0], columns - corner[1]
    size = tuple(align(int(side.max()) + 1 + reach) for side in inside)
    texels = beyond(label, corner, size, reach) if beyond else np.full(size, NOWHERE)
    texels[inside] = rows * width + columns
    known = texels != NOWHERE
    closest = np.array(np.divmod(nearest(known), size[1]))
    mirrored = np.clip(2 * closest - np.indices(size), 0, np.reshape(size, (2, 1, 1)) - 1)
    sources = np.where(known[mirrored[0], mirrored[1]], mirrored, closest)
    return inside, np.divmod(texels[sources[0], sources[1]], width)
