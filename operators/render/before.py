"""The picture to compare with: of the layer and pass on show, in the colours of the display."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import bpy
import numpy as np

from ...denoise_core.errors import QuellError
from ...denoise_core.files.image import read_image
from ...denoise_core.filter.arrays import Array
from ...denoise_core.passes.names import Copies
from ..cycles import snapshot, view
from ..cycles.helper_render import temporaries
from ..cycles.history import history
from ..cycles.noisy import copies_in, originals, with_cycles
from ..cycles.snapshot import Snapshot
from ..overrides import overridden

_CHANNELS = {"RED": 0, "GREEN": 1, "BLUE": 2, "ALPHA": 3}


class ShownPicture(NamedTuple):
    """All that the picture to compare with depends on. The numbers index the editor's menus."""

    render: object
    against: str
    source: object
    """A value that changes with the kept result, or with the picture of Blender's denoiser."""
    layer: int
    pass_number: int
    view: int
    channels: str
    colors: object


@dataclass(frozen=True, eq=False)
class Before:
    caption: str
    pixels: Array | None = None
    """Display colours from 0 to 1, rows bottom-up, with the alpha that covers the backdrop."""


class BeforePictures:
    def __init__(self) -> None:
        self.kept: Snapshot | None = None
        self.kept_caption = ""
        self.blenders: tuple[object, Mapping[tuple[str, str], Array]] = None, {}
        """A render's identity, and what Blender's denoiser made of each of its layers and views."""
        self._latest: tuple[object, Snapshot] | None = None

    def keep(self, scene: Any) -> None:
        self.kept = _slimmed(snapshot.take(scene))
        self.kept_caption = _describe(self.kept.recorded_options)

    def request(self, scene: Any, space: Any, against: str) -> ShownPicture:
        user = space.image_user
        menus = user.multilayer_layer, user.multilayer_pass, user.multilayer_view
        source = {"KEPT": self.kept, "BLENDER": id(self.blenders)}.get(against)
        return ShownPicture(
            history().identity(scene),
            against,
            source,
            *menus,
            space.display_channels,
            _color_settings(scene),
        )

    def make(self, scene: Any, request: ShownPicture) -> Before:
        """Make the picture to compare with. It is slow and edits data: not for draw callbacks."""
        try:
            if not self._latest or self._latest[0] != request.render:
                self._latest = None
                self._latest = request.render, _slimmed(snapshot.take(scene))
            caption, pixels = self._choose(scene, self._latest[1], request)
            return Before(caption, _displayed(scene, pixels, request.channels))
        except QuellError as error:
            return Before(str(error))

    def _choose(self, scene: Any, latest: Snapshot, request: ShownPicture) -> tuple[str, Array]:
        is_kept, is_blenders = request.against == "KEPT", request.against == "BLENDER"
        source = self.kept if is_kept else latest
        if source is None:
            raise QuellError("No result is kept. Press Keep Result.")
        if is_blenders and self.blenders[0] != request.render:
            raise QuellError("Press Run Blender's Denoiser to get its picture of this render.")
        title = f"Kept ({self.kept_caption})" if is_kept else "Noisy"
        layers = [layer.name for layer in scene.view_layers if layer.name in latest.passes]
        # The compositor's result comes first in the menu.
        number = min(request.layer - bool(latest.composite), len(layers) - 1)
        if number < 0 and is_kept and source.composite:
            return title, _of_view(source.composite, request.view)
        if not layers or layers[max(number, 0)] not in source.passes:
            raise QuellError(f"{title} does not have this layer.")
        layer = layers[max(number, 0)]
        known = history().slot(scene).layers.get(layer)
        menu = dict(enumerate(known.passes if known and number >= 0 else ()))
        name = menu.get(request.pass_number, "Combined")
        passes = _of_view(source.passes[layer], request.view)
        passes = passes if is_kept else originals(passes, with_cycles(source.copies.get(layer)))
        if name not in passes:
            raise QuellError(f"{name} was not denoised, so there is nothing to compare.")
        pixels = passes[name]
        if is_blenders and name == "Combined":
            views = {view: each for (own, view), each in self.blenders[1].items() if own == layer}
            title, pixels = "Blender's Denoiser", _of_view(views, request.view)
        elif is_blenders:
            title = "Noisy, as Blender's denoiser leaves this pass"
        title += f": {layer}, before compositing" if number < 0 else ""
        return title, _in_frame(scene, source.border, pixels)


def _slimmed(whole: Snapshot) -> Snapshot:
    """Copy only the denoised passes and their noisy originals, so that the rest can be freed."""

    def slim(passes: Mapping[str, Array], copies: Copies) -> dict[str, Array]:
        kept = copies_in(passes, with_cycles(copies))
        return {name: passes[name].copy() for name in {"Combined", *kept, *kept.values()}}

    layers = {
        layer: {name: slim(passes, whole.copies.get(layer, {})) for name, passes in views.items()}
        for layer, views in whole.passes.items()
    }
    return replace(
        whole, passes=layers, composite={k: v.copy() for k, v in whole.composite.items()}
    )


def _describe(options: Mapping[str, Any]) -> str:
    if not options:
        return "not by Quell"
    finer = ", subpixels {subpixels}" * (options["subpixels"] > 1)
    return ("{quality}, prefilter {prefilter}, strength {strength:.2g}" + finer).format_map(options)


def _of_view(views: Mapping[str, Any], number: int) -> Any:
    return list(views.values())[min(number, len(views) - 1)]


def _in_frame(scene: Any, border: view.Border, pixels: Array) -> Array:
    frame = np.zeros((*view.full_size(scene), pixels.shape[2]), np.float32)
    window = view.region(scene, border)
    if not view.is_padded(border) or frame[window].shape != pixels.shape:
        return pixels
    frame[window] = pixels
    return frame


def _color_settings(scene: Any) -> object:
    settings = scene.view_settings
    names = (
        "view_transform",
        "look",
        "exposure",
        "gamma",
        "use_curve_mapping",
        "use_white_balance",
    )
    mapping = settings.curve_mapping if settings.use_curve_mapping else None
    curves = mapping and [
        *(point.location[:] for curve in mapping.curves for point in curve.points),
        *(mapping.black_level[:], mapping.white_level[:]),
    ]
    white = settings.white_balance_whitepoint[:]
    return (
        scene.display_settings.display_device,
        [getattr(settings, n) for n in names],
        curves,
        white,
    )


def _displayed(scene: Any, pixels: Array, channels: str) -> Array:
    """Convert pixels to display colours by saving them, Python's only way to a view transform."""
    rgba = np.ones((*pixels.shape[:2], 4), np.float32)
    rgba[..., : max(pixels.shape[2], 3)] = pixels
    alpha = rgba[..., 3].clip(0, 1) if channels == "COLOR_ALPHA" else 1
    if channels in _CHANNELS:
        rgba[..., :3] = rgba[..., [_CHANNELS[channels]]]
    rgba[..., 3] = 1
    path = Path(bpy.app.tempdir, "quell-before.tif")
    with (
        temporaries() as temporary,
        snapshot.output_as(scene, "TIFF", color_mode="RGB", color_depth="16", tiff_codec="NONE"),
        overridden(scene.render, dither_intensity=0),
    ):
        image = temporary(bpy.data.images.new("Quell", *rgba.shape[1::-1], float_buffer=True))
        image.pixels.foreach_set(rgba.ravel())
        image.save_render(str(path), scene=scene)
    rgba[..., :3], rgba[..., 3] = read_image(path).parts[0][::-1, :, :3] / np.float32(65535), alpha
    path.unlink()
    return rgba
