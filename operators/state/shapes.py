"""Evaluated geometry, for the objects that depend on data which Python cannot read.

Such data are packed bakes, point caches, multires displacement and bindings. Machines differ in the
last bits of what they evaluate, so these are sums to compare within a tolerance, and no digests.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

Shapes = Mapping[str, Sequence[float]]
"""For each object: its number of points, the mean of their squares, and some other means."""

_OPAQUE = "MULTIRES", "HOOK", "SURFACE_DEFORM", "MESH_DEFORM", "LAPLACIANDEFORM"
# The tolerances, as shares of an object's size. Random errors cancel in a mean of many points.
_RANDOM_ERROR, _COMMON_ERROR = 1e-5, 5e-7


def has_unreadable_data(thing: Any) -> bool:
    def has_hidden_data(modifier: Any) -> bool:
        cache = getattr(getattr(modifier, "particle_system", modifier), "point_cache", None)
        is_baked = bool(cache and cache.is_baked) or bool(getattr(modifier, "bakes", ()))
        return bool(modifier.show_render and (is_baked or modifier.type in _OPAQUE))

    return any(map(has_hidden_data, thing.modifiers))


def shapes_of(depsgraph: Any) -> Shapes:
    evaluated = (each for each in depsgraph.ids if each.id_type == "OBJECT")
    return {
        each.name_full: _summary(each) for each in evaluated if has_unreadable_data(each.original)
    }


def differing(before: Shapes, now: Shapes) -> list[str]:
    """List the objects that are in both, and whose geometry differs."""

    def differs(first: Sequence[float], second: Sequence[float]) -> bool:
        size = first[1] ** 0.5
        allowed = size * max(_RANDOM_ERROR / max(first[0], 1) ** 0.5, _COMMON_ERROR)
        gaps = np.abs(np.subtract(first[2:], second[2:]))
        return bool(first[0] != second[0] or gaps.max() > allowed)

    return sorted(name for name in before.keys() & now.keys() if differs(before[name], now[name]))


def _summary(thing: Any) -> list[float]:
    values = np.nan_to_num(np.concatenate([np.zeros(0), *_coordinates(thing)]))
    count = max(len(values), 1)
    # Sums do not depend on the order of the points, which threads may change.
    axes = values.reshape(-1, 3)
    square = np.square(values).sum() / count
    means = *(axes.sum(axis=0) / count), *(np.abs(axes).sum(axis=0) / count), square**0.5
    return [len(axes), float(square), *map(float, means)]


def _coordinates(thing: Any) -> Iterator[Any]:
    for system in thing.particle_systems:
        yield _read(system.particles, "location", 3)
    if thing.type not in ("MESH", "CURVE", "CURVES", "POINTCLOUD", "SURFACE", "FONT"):
        return
    geometry = thing.evaluated_geometry()
    for part in filter(None, (geometry.mesh, geometry.curves, geometry.pointcloud)):
        if positions := part.attributes.get("position"):
            yield _read(positions.data, "vector", 3)
    if instances := geometry.instances_pointcloud():
        matrices = _read(instances.attributes["instance_transform"].data, "value", 16)
        yield matrices.reshape(-1, 4)[:, :3].ravel()


def _read(items: Any, name: str, width: int) -> Any:
    values = np.empty(len(items) * width, np.float32)
    items.foreach_get(name, values)
    return values
