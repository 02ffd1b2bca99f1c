"""Whether a view layer's render may contain a data-block, known without evaluating the scene."""

from collections.abc import Iterable, Iterator
from typing import Any

# `_bpy.data` is the same as `bpy.data`, but is not hidden while an add-on registers.
import _bpy  # type: ignore[import-not-found]


def first_in_render(blocks: Iterable[Any], scene: Any, layer: Any) -> Any:
    """Return the first of these data-blocks that the layer may show in any frame, or None."""
    if not (blocks := list(blocks)):
        return None
    users, shown = _bpy.data.user_map(), set(_shown(scene.original, layer.name))
    seen = set()
    for block in blocks:
        waiting = [block]
        while waiting:
            if (each := waiting.pop()) in shown:
                return block
            if each not in seen:
                seen.add(each)
                waiting += (user for user in users.get(each, ()) if _can_show(user, each))
    return None


def _shown(scene: Any, layer_name: str) -> Iterator[Any]:
    """Yield what the layer renders directly: its world, its material override and its objects."""
    layer = scene.view_layers.get(layer_name, scene.view_layers[0])
    yield from (layer.world_override or scene.world, layer.material_override)
    _ = layer.active_layer_collection  # Reading this updates a view layer that is not in use.
    yield from _objects(layer.layer_collection)
    if scene.background_set:
        yield from _shown(scene.background_set, "")


def _objects(branch: Any) -> Iterator[Any]:
    if branch.collection.hide_render:
        return
    if not branch.exclude:
        yield from filter(_may_render, branch.collection.objects)
    for child in branch.children:
        yield from _objects(child)


def _may_render(thing: Any) -> bool:
    return not thing.hide_render or "hide_render" in animated_paths(thing)


def _can_show(user: Any, block: Any) -> bool:
    """Whether rendering `user` can bring `block` into the picture.

    Parents, constraints and the like use an object without showing it.
    """
    if block.id_type == user.id_type == "OBJECT":
        return any(modifier.type == "NODES" for modifier in user.modifiers)
    if (block.id_type, user.id_type) == ("OBJECT", "COLLECTION"):
        return _may_render(block)
    return bool(user.id_type != "SCENE")


def animated_paths(block: Any) -> set[str]:
    """Return the paths of the data-block's properties that have keyframes or a driver."""
    return {curve.data_path for curve in curves_of(block)}


def curves_of(block: Any) -> Iterator[Any]:
    """Yield the data-block's drivers, and the active F-curves of its action and NLA strips."""
    if not (data := getattr(block, "animation_data", None)):
        return
    yield from (each for each in data.drivers if not each.mute)
    soloed = [each for each in data.nla_tracks if each.is_solo]
    tracks = soloed or [each for each in data.nla_tracks if not each.mute]
    users = [] if soloed and data.use_nla else [data]
    users += [strip for track in tracks for strip in track.strips if data.use_nla]
    for user in (each for each in users if not getattr(each, "mute", False)):
        users += getattr(user, "strips", ())  # A meta strip holds further strips.
        for layer in user.action.layers if user.action and user.action_slot else ():
            bags = filter(None, (strip.channelbag(user.action_slot) for strip in layer.strips))
            yield from filter(_sets_a_value, (curve for bag in bags for curve in bag.fcurves))


def _sets_a_value(curve: Any) -> bool:
    return not (curve.mute or curve.is_empty or (curve.group and curve.group.mute))
