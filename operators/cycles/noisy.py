"""The noisy original of each denoised pass stays in the render, as a pass of its own."""

from collections.abc import Collection, Iterator, Mapping

from ...denoise_core.filter.arrays import Array
from ...denoise_core.passes.frame import Copies, Denoised, Frame, Roles, Selection
from ...denoise_core.passes.names import CYCLES_COPIES, copy_name
from .passes import GUIDES

Layers = Mapping[str, Mapping[str, Mapping[str, Array]]]
"""Passes by view layer, view and name. Without stereo the one view is named ""."""


def with_cycles(copies: Copies | None) -> Copies:
    """A layer's lists of copies leave out the two that Cycles has names for."""
    return {**CYCLES_COPIES, **(copies or {})}


def copies_in(passes: Collection[str], copies: Copies) -> Copies:
    return {name: copy for name, copy in copies.items() if name in passes and copy in passes}


class Originals(Mapping[str, Array]):
    """The passes as they were traced, whatever has denoised them since."""

    def __init__(self, passes: Mapping[str, Array], copies: Copies = CYCLES_COPIES) -> None:
        kept = copies_in(passes, copies)
        self._sources = {name: kept.get(name, name) for name in passes if name not in kept.values()}
        self._passes = passes

    def __getitem__(self, name: str) -> Array:
        return self._passes[self._sources[name]]

    def __contains__(self, name: object) -> bool:
        return name in self._sources

    def __iter__(self) -> Iterator[str]:
        return iter(self._sources)

    def __len__(self) -> int:
        return len(self._sources)


def frames_of(
    layers: Layers,
    layer: str,
    number: int,
    panorama: bool,
    selection: Selection | None = None,
    copies: Copies | None = None,
) -> list[Frame]:
    """A frame of original passes for each view of one layer."""
    others = [views for name, views in layers.items() if name != layer]
    elsewhere = {name for views in others for passes in views.values() for name in passes}
    return [
        Frame(
            Originals(passes, with_cycles(copies)),
            _roles(passes),
            number,
            layer,
            view,
            panorama=panorama,
            elsewhere=elsewhere,
            selection=selection,
        )
        for view, passes in layers[layer].items()
    ]


def _roles(names: Collection[str]) -> Roles:
    albedo, normal, vector = (name if name in names else None for name in (*GUIDES, "Vector"))
    return Roles("Combined", None, albedo, normal if albedo else None, vector)


def with_copies_of(outcome: Denoised, copies: Copies) -> Copies:
    """A layer's copies, and a name that no other pass has for each that it lacks."""
    # Blender 4.5 cuts a channel's whole name to 64 bytes when it saves.
    named, room = dict(copies), max(64 - len(f"{outcome.frame.layer}..right.R".encode()), 16)
    for name in sorted(outcome.passes.keys() - named.keys() - CYCLES_COPIES.keys()):
        named[name] = copy_name(name, [*outcome.frame.passes, *named.values()], room)
    return named


def changes(outcome: Denoised, copies: Copies) -> dict[str, Array]:
    """The passes to write: the denoised ones, and their originals under the new names."""
    kept = {with_cycles(copies)[name]: outcome.frame.passes[name] for name in outcome.passes}
    return {**outcome.passes, **kept}
