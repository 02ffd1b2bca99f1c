"""Reading all that can be reached from a scene into a digest for each type of data-block."""

import hashlib
import marshal
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import bpy

from . import geometry
from .animation import Target, curves_by_target, driver_input, without_animated
from .external import content_of, image_content
from .layout import Layout, layout_of

_FEWEST_IN_BULK = 8


def digests_of(scene: Any) -> dict[str, str]:
    """Return a digest of the scene for each type of data-block, by Blender's name for the type."""
    for each in bpy.data.objects:
        if each.mode == "EDIT":
            each.update_from_editmode()
    walk = _Walk()
    walk.waiting += [scene, *(each for each in bpy.data.texts if each.use_module)]
    walk.finish()
    titles = bpy.types.ID.bl_rna.properties["id_type"].enum_items  # type: ignore[attr-defined]
    return {titles[kind].name: digest(sorted(found)) for kind, found in sorted(walk.found.items())}


def finishing_digest(scene: Any) -> str:
    """Return a digest of what finishing applies: strokes, the compositor and output settings."""
    walk = _Walk()
    settings = walk.read_finishing(scene)
    walk.waiting += filter(_is_drawn_in_finishing, scene.objects)
    walk.finish()
    return digest([settings, *sorted(each for found in walk.found.values() for each in found)])


def digest(value: Any) -> str:
    # Use version 2 of `marshal`, since later ones write shared and equal objects differently.
    return hashlib.sha256(marshal.dumps(value, 2)).hexdigest()[:12]


class _Walk:
    def __init__(self) -> None:
        self.waiting: list[Any] = []
        self.found: dict[str, list[str]] = defaultdict(list)
        self._read: set[Any] = set()
        self._weighed: set[Any] = set()
        self._readers: set[str] = set()
        self._custom: list[tuple[Any, str, Any, list[Any]]] = []
        # The remaining attributes concern the data-block that is being read.
        self._block: Any = None
        self._seen: dict[tuple[int, type], int] = {}
        self._curves: dict[Target, list[Any]] = {}

    def finish(self) -> None:
        while self.waiting or self._take_custom_properties():
            if self.waiting:
                self._read_block(self.waiting.pop())

    def read_finishing(self, scene: Any) -> object:
        """Read only the settings that finishing applies, and mark the scene as read."""
        self._read.add(scene)
        self._block, self._curves = scene, curves_by_target(scene)
        self._seen = {(scene.as_pointer(), type(scene)): 0}
        owners = scene, scene.render, *scene.view_layers
        return [self._values(each, layout_of(each.__class__, True)) for each in owners]

    def _read_block(self, block: Any) -> None:
        if block not in self._read:
            self._read.add(block)
            self._block, self._seen = block, {}
            self.found[block.id_type].append(digest(self._animated(block)))

    def _take_custom_properties(self) -> bool:
        """Read the custom properties named by anything read so far. Return whether any were."""
        text, custom = "\n".join(self._readers), self._custom
        self._custom = [each for each in custom if each[1] not in text]
        named = [each for each in custom if each[1] in text]
        for self._block, name, value, curves in named:
            self._seen, self._curves = {}, {}
            seen = self._block.name_full, name, self._with_curves(self._plain(value), curves)
            self.found[self._block.id_type].append(digest(seen))
        return bool(named)

    def _animated(self, block: Any) -> object:
        """Read a data-block, or one that is embedded in it, with its animation."""
        outer, curves = self._curves, curves_by_target(block)
        self._curves = dict(curves)
        values = [self._struct(block)]
        # A scene's other curves, such as that of its exposure, are applied in finishing.
        if block.id_type == "SCENE":
            curves = {key: each for key, each in curves.items() if key not in self._curves}
        else:
            values += map(self._struct, [c for each in self._curves.values() for c in each])
        self._curves = outer
        return values, self._struct(block.animation_data) if curves else None

    def _struct(self, struct: Any) -> object:
        if struct is None:
            return None
        layout = layout_of(kind := struct.__class__)
        if layout.is_block and struct != self._block and not struct.is_embedded_data:
            self.waiting.append(struct)
            return struct.name_full
        address, count = struct.as_pointer(), len(self._seen)
        if (number := self._seen.setdefault((address, kind), count)) < count:
            return number
        values = self._values(struct, layout)
        if issubclass(kind, _SPECIAL):
            values += self._beyond_properties(struct)
        return values

    def _values(self, struct: Any, layout: Layout) -> list[Any]:
        values = [*layout.scalars(struct), *[each[:] for each in layout.vectors(struct)]]
        values += map(self._plain, layout.others(struct))
        for index, name in enumerate(layout.names if self._curves else ()):
            if curves := self._curves.pop((struct.as_pointer(), name), None):
                values[index] = self._with_curves(values[index], curves)
        values += [each and self._pointer(each) for each in layout.pointers(struct)]
        values += [self._collection(each) if each else 0 for each in layout.collections(struct)]
        for path in layout.paths(struct):
            values.append(content_of(path, struct))
        self._readers.update(layout.readers(struct))
        return values

    def _pointer(self, struct: Any) -> object:
        is_embedded = isinstance(struct, bpy.types.ID) and struct.is_embedded_data
        is_new = is_embedded and (struct.as_pointer(), type(struct)) not in self._seen
        return self._animated(struct) if is_new else self._struct(struct)

    def _collection(self, items: Any) -> object:
        if len(items) >= _FEWEST_IN_BULK and not self._curves and items[0] is not None:
            first = items[0].__class__
            if (columns := layout_of(first).columns) and first is type(items[-1]):
                return [geometry.column(items, each) for each in columns]
        return [self._struct(each) for each in items if not _is_left_out(each)]

    def _with_curves(self, value: object, curves: list[Any]) -> object:
        """Replace a value's animated items by their curves. The saved value varies by frame."""
        if not curves:
            return value
        outer, self._curves = self._curves, {}
        found = without_animated(value, curves), [self._struct(each) for each in curves]
        self._curves = outer
        return found

    def _plain(self, value: Any) -> Any:
        if value is None or isinstance(value, str | bytes | int | float):
            # Loading a file may turn a Boolean into an integer, so they count as the same.
            return int(value) if isinstance(value, bool) else value
        if isinstance(value, bpy.types.ID):
            return self._struct(value)
        if hasattr(value, "keys"):
            return {name: self._plain(value[name]) for name in sorted(value.keys())}
        return sorted(value) if isinstance(value, set) else [self._plain(each) for each in value]

    def _beyond_properties(self, struct: Any) -> Iterator[object]:
        types: Any = bpy.types
        if isinstance(struct, types.Scene):
            cuts = [(each.frame, each.camera) for each in struct.timeline_markers if each.camera]
            yield [(n, self._struct(camera)) for n, camera in cuts or [(0, struct.camera)]]
            yield struct.quell.subpixels
            for name in "frame_start", "frame_end":  # These count if an expression names them.
                self._custom.append((struct, name, getattr(struct, name), []))
        elif isinstance(struct, types.DriverTarget):
            yield self._plain(driver_input(struct))
        elif isinstance(struct, types.Image):
            yield image_content(struct)
        elif isinstance(struct, types.ParticleSystem):
            yield geometry.hair_of(struct)
        elif isinstance(struct, types.ActionConstraint):
            yield self._struct(struct.action), struct.action_slot_handle
        elif isinstance(struct, types.Object):
            yield struct.show_only_shape_key and struct.active_shape_key_index
            if struct.vertex_groups and struct.type == "MESH" and struct.data not in self._weighed:
                self._weighed.add(struct.data)
                self.found["MESH"].append(digest(geometry.weights_of(struct.data)))
        elif hasattr(struct, "attributes"):
            yield from geometry.geometry_of(struct)
        if not getattr(struct, "use_auto_texspace", True):
            yield struct.texspace_location[:], struct.texspace_size[:]
        if isinstance(struct, _WITH_CUSTOM_PROPERTIES):
            yield from self._custom_properties(struct)

    def _custom_properties(self, struct: Any) -> Iterator[object]:
        """Yield a Geometry Nodes modifier's inputs, and queue other structs' custom properties.

        Before Blender 5.2, a modifier keeps its inputs as custom properties.
        """
        is_modifier = isinstance(struct, bpy.types.NodesModifier)
        if is_modifier and bpy.app.version >= (5, 2):
            return
        groups = [struct]
        # Blender 5 keeps add-ons' properties apart.
        if bpy.app.version >= (5, 0) and not is_modifier:
            groups.append(struct.bl_system_properties_get() or {})
        for name, value in (each for group in groups for each in group.items()):
            key = struct.as_pointer(), f'["{bpy.utils.escape_identifier(name)}"]'
            curves = self._curves.pop(key, [])
            if is_modifier:
                yield name, self._with_curves(self._plain(value), curves)
            elif not name.startswith(("cycles", "quell")):
                self._custom.append((self._block, name, value, curves))


def _is_left_out(item: Any) -> bool:
    return isinstance(item, bpy.types.NodeFrame) or _is_drawn_in_finishing(item)


def _is_drawn_in_finishing(item: Any) -> bool:
    """Whether this is Grease Pencil that Cycles cannot see, having no geometry nodes to mesh it."""
    if not (isinstance(item, bpy.types.Object) and item.type == "GREASEPENCIL"):
        return False
    return not any(each.type == "NODES" for each in item.modifiers)


_WITH_CUSTOM_PROPERTIES = tuple(
    getattr(bpy.types, name) for name in ("ID", "ViewLayer", "Bone", "PoseBone", "NodesModifier")
)
_SPECIAL = _WITH_CUSTOM_PROPERTIES + tuple(
    getattr(bpy.types, name)
    for name in ("ParticleSystem", "ActionConstraint", "DriverTarget", "GreasePencilDrawing")
)
