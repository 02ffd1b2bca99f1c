"""The noisy original of each denoised pass stays in the render, under Cycles' own names."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from ...denoise_core.filter.arrays import Array
from ...denoise_core.passes.frame import Denoised, Frame, Roles
from .passes import GUIDES

Layers = Mapping[str, Mapping[str, Mapping[str, Array]]]
"""Passes by view layer, view and name. Without stereo the one view is named ""."""

NAME_BYTES = 63


def noisy_name(name: str) -> str:
    whole = "Noisy " + ("Image" if name == "Combined" else name)
    return whole.encode()[:NAME_BYTES].decode(errors="ignore")


class Originals(Mapping[str, Array]):
    """The passes as they were traced, whatever has denoised them since."""

    def __init__(self, passes: Mapping[str, Array]) -> None:
        kept = {name: noisy_name(name) for name in passes if noisy_name(name) in passes}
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
    layers: Layers, layer: str, number: int, panorama: bool, selection: Any = None
) -> list[Frame]:
    """A frame of original passes for each view of one layer."""
    others = [views for name, views in layers.items() if name != layer]
    elsewhere = {name for views in others for passes in views.values() for name in passes}
    return [
        Frame(
            Originals(passes),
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


def changes(outcome: Denoised) -> dict[str, Array]:
    """The passes to write: the denoised ones, and their originals under the new names."""
    kept = {noisy_name(name): outcome.frame.passes[name] for name in outcome.passes}
    return {**outcome.passes, **kept}
