"""Simulations that go wrong when frames are visited out of order."""

from collections.abc import Iterator
from typing import Any


def unbaked(scene: Any) -> str | None:
    """Return a message that names the objects with unbaked simulations, or None."""
    objects = {each for each in scene.objects if not each.hide_render}
    instanced = {each.instance_collection for each in objects} - {None}
    objects.update(each for collection in instanced for each in collection.all_objects)
    names = [o.name for o in objects if not all(c.is_baked or c.use_external for c in _caches(o))]
    if not names:
        return None
    return (
        f"Bake the simulations of {', '.join(sorted(names))}, or set Temporal to 0: "
        "it visits frames out of order."
    )


def _caches(owner: Any) -> Iterator[Any]:
    for modifier in owner.modifiers:
        if not modifier.show_render:
            continue
        if modifier.type in ("CLOTH", "SOFT_BODY"):
            yield modifier.point_cache
        elif modifier.type == "DYNAMIC_PAINT" and modifier.canvas_settings:
            yield from (each.point_cache for each in modifier.canvas_settings.canvas_surfaces)
        elif modifier.type == "PARTICLE_SYSTEM":
            system = modifier.particle_system
            is_stepped = system.settings.physics_type not in ("NO", "KEYED")
            if is_stepped if system.settings.type == "EMITTER" else system.use_hair_dynamics:
                yield system.point_cache
