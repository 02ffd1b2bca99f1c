"""Deciding, from a file's header alone, which pictures it holds and which pass guides each."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from ..errors import QuellError
from ..passes.roles import Roles, could_be, find_role, find_roles, named
from .image import Header
from .layout import Key, Place, find_passes

COMPOSITE = "Composite"
"""The layer in which Blender saves its compositor's result. It has no guides, and may hold text."""


@dataclass(frozen=True)
class LayerView:
    """One view of one layer that has a colour pass."""

    layer: str
    view: str
    places: Mapping[str, Place]
    roles: Roles


def survey(header: Header, chosen: Mapping[str, str]) -> list[LayerView]:
    """List the views of layers that are to be denoised, each with the roles of its passes.

    `chosen` names passes by role. A name applies to every layer, unless it starts with a layer's.
    """
    layout = find_passes(header)
    layers = {layer for layer, _ in layout}
    pictures = []
    for (layer, view), places in _with_color(layout, chosen.get("color")).items():
        own = {role: _in_layer(name, layer, layers) for role, name in chosen.items()}
        given = {role: name for role, name in own.items() if name}
        try:
            if "color" not in given and not find_role("color", places):
                given |= _only_picture(places)
            pictures.append(LayerView(layer, view, places, find_roles(places, given)))
        except QuellError as error:
            raise QuellError(f"{title(layer, view)}{error}") from None
    return pictures


def title(layer: str, view: str) -> str:
    """Return the prefix for a message about one layer and view, such as "In layer Sky: "."""
    words = [f"{kind} {name}" for kind, name in (("layer", layer), ("view", view)) if name]
    return f"In {', '.join(words)}: " if words else ""


def guide_in(header: Header, role: str, name: str | None, key: Key) -> Place:
    """Find the pass in a separate file that is the albedo or the normal for a layer and view."""
    layout = find_passes(header)
    layer, view = key
    nearest = (layout[each] for each in (key, ("", view), (layer, ""), ("", "")) if each in layout)
    places = next(nearest, None) or _by_full_name(layout)
    try:
        found = named(name, places) if name else find_role(role, places)
    except QuellError as error:
        raise QuellError(f"In {header.path}: {error}") from None
    if found:
        return places[found]
    candidates = [place for place in places.values() if place.main] or list(places.values())
    if len(candidates) > 1:
        candidates = [each for each in candidates if each.is_picture or len(each.channels) > 2]
    if len(candidates) != 1:
        raise QuellError(
            f"The {role} in {header.path} could be any of: {', '.join(places)}. "
            f"Choose one with --{role}."
        )
    return candidates[0]


def _with_color(
    layout: dict[Key, dict[str, Place]], color: str | None
) -> dict[Key, dict[str, Place]]:
    """Return the layers and views that have a colour pass to denoise.

    If there are none, return one entry with all passes, so that the error can list them.
    """
    layers = {layer for layer, _ in layout}
    found = {}
    for (layer, view), places in layout.items():
        if color is not None:
            with suppress(QuellError):
                if (name := _in_layer(color, layer, layers)) and named(name, places):
                    found[layer, view] = places
        elif any(could_be("color", name) for name in places) and layer != COMPOSITE:
            found[layer, view] = places
    if not found and color is None:
        found = {key: places for key, places in layout.items() if key[0] in ("", COMPOSITE)}
    return found or {("", ""): _by_full_name(layout)}


def _only_picture(places: Mapping[str, Place]) -> dict[str, str]:
    """Guess the colour pass where no name gives it: what a viewer shows, or the only candidate."""
    pictures = [name for name, place in places.items() if place.is_picture]
    unknown = [name for name in pictures if not any(could_be(r, name) for r in _GUIDES)]
    candidates = [name for name in unknown if places[name].main] or unknown
    return {"color": candidates[0]} if len(candidates) == 1 else {}


_GUIDES = ("albedo", "normal", "vector")


def _in_layer(name: str, layer: str, layers: Iterable[str]) -> str | None:
    """Strip the layer from a pass's name. Return None if the name is of another layer's pass."""
    owner, _, own = name.rpartition(".")
    if owner and owner.casefold() in map(str.casefold, layers):
        return own if owner.casefold() == layer.casefold() else None
    return name


def _by_full_name(layout: dict[Key, dict[str, Place]]) -> dict[str, Place]:
    return {
        f"{layer}.{name}" if layer else name: place
        for (layer, _), places in layout.items()
        for name, place in places.items()
    }
