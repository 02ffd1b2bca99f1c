"""Checksums of geometry, which is too large to read one property at a time."""

import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import bpy
import numpy as np

from ..cycles.contents import animated_paths

_TYPES = {"FLOAT": np.float32, "INT": np.int32, "ENUM": np.int32, "BOOLEAN": np.bool_}
_NOTHING = np.zeros(0)
_TOPOLOGY = ".edge_verts", ".corner_vert"


def is_numeric(each: Any) -> bool:
    return each.type in _TYPES


def column(items: Any, each: Any) -> int:
    """Return the checksum of one numeric property over all the items of a collection."""
    width = getattr(each, "array_length", 0)
    return zlib.crc32(_read(items, each.identifier, width, _TYPES[each.type]).data)


def _read(items: Any, name: str, width: int, kind: Any) -> Any:
    values = np.empty(len(items) * max(width, 1), kind)
    items.foreach_get(name, values)
    return values


@cache
def _value_of(kind: Any) -> tuple[str, int, Any] | None:
    """Return the name, length and NumPy type of an attribute's value, or None if not numeric.

    The value is the first numeric property. Any other is another way to write the same.
    """
    each = next(filter(is_numeric, kind.bl_rna.properties), None)
    if each is None:
        return None
    # Blender copies in bulk only into its own type, which matters for the many custom normals.
    is_short = kind.__name__.startswith("Short")
    return each.identifier, each.array_length, np.int16 if is_short else _TYPES[each.type]


def geometry_of(owner: Any) -> list[object]:
    """Return checksums of the geometry of a mesh, curves, a point cloud or a drawing."""
    with _outside_edit_mode(owner) as stored:
        found = [*_attributes(stored, _keyed_vertices(owner))]
        found.append(getattr(stored.attributes, "default_color_name", None))
        if maps := getattr(stored, "uv_layers", None):
            found.append([(each.name, each.active, each.active_render) for each in maps])
        for name, start in ("polygons", "loop_start"), ("curve_offset_data", "value"):
            if items := getattr(stored, name, None):
                found.append(zlib.crc32(_read(items, start, 1, np.int32).data))
        return found


def _attributes(owner: Any, keyed: list[int]) -> Iterator[object]:
    for name, attribute in sorted(owner.attributes.items()):
        # Other names that start with a dot only store what is selected, hidden or pinned.
        if (name in _TOPOLOGY or name[0] != ".") and (items := attribute.data):
            values = _read(items, *value) if (value := _value_of(items[0].__class__)) else _NOTHING
            if keyed and name == "position":
                values.reshape(-1, 3)[[each for each in keyed if each < len(items)]] = 0
            # Skip Boolean attributes that are all false, which Blender adds and removes at will.
            if values.dtype != np.bool_ or values.any():
                yield name, attribute.domain, zlib.crc32(values.data)


def _keyed_vertices(owner: Any) -> list[int]:
    found = (re.fullmatch(r"vertices\[(\d+)\]\.co", each) for each in animated_paths(owner))
    return [int(each[1]) for each in found if each]


@contextmanager
def _outside_edit_mode(owner: Any) -> Iterator[Any]:
    """Yield the geometry, or a copy of a mesh in Edit Mode, which shows Python no data."""
    if not (isinstance(owner, bpy.types.Mesh) and owner.is_editmode):
        yield owner
        return
    user: Any = next(each for each in bpy.data.objects if each.data == owner)
    try:
        yield user.to_mesh()
    finally:
        user.to_mesh_clear()


def weights_of(mesh: Any) -> list[object]:
    """Return the weights of the mesh's vertex groups. Python can only read them one by one."""
    with _outside_edit_mode(mesh) as stored:
        return [[(each.group, each.weight) for each in vertex.groups] for vertex in stored.vertices]


def hair_of(system: Any) -> list[int]:
    """Return checksums of combed hair. Other particles are simulated, so their settings suffice."""
    strands = (each.hair_keys for each in system.particles) if system.is_edited else ()
    return [column(keys, keys[0].bl_rna.properties["co_local"]) for keys in strands if keys]
