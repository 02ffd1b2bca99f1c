"""A finished render, copied out of the Render Result by saving it: Python has no other way in."""

import json
import tempfile
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
import numpy as np

from ...denoise_core.errors import QuellError
from ...denoise_core.files.image import Header, read_header
from ...denoise_core.files.layout import find_passes
from ...denoise_core.files.passes import read_passes
from ...denoise_core.files.record import ATTRIBUTE, noisy_copies
from ...denoise_core.filter.arrays import Array
from ...denoise_core.passes.names import CYCLES_COPIES, Copies
from ..overrides import overridden, preserved
from . import view
from .history import history, render_result
from .noisy import Layers, originals
from .result import Passes

# The metadata fields that describe the file, not the render.
FILE_FIELDS = (
    *("BlenderMultiChannel", "ResolutionUnit", "Software"),
    *("colorInteropID", "compression", "name", "type", "view"),
)


@dataclass(frozen=True, eq=False)
class Snapshot:
    passes: Layers
    """The passes, cut to the traced region as an engine sees them."""
    letters: Mapping[str, str]
    """The names of each pass's channels."""
    metadata: Mapping[str, str]
    frame: int
    composite: Mapping[str, Array]
    """The compositor's result for each view, if it has run."""
    border: view.Border
    """The render region of this render, whatever the scene has now."""
    copies: Mapping[str, Copies]
    """The names of the noisy copies, by layer."""
    bare: Collection[str] = ()
    """The layers whose combined pass lacks its Grease Pencil and Freestyle strokes."""

    @property
    def recorded_options(self) -> Mapping[str, Any]:
        """The options with which Quell denoised this render. Empty if it has not."""
        return json.loads(self.metadata.get(ATTRIBUTE, "{}")).get("options", {})

    def write(self, views: Mapping[str, Passes], layer: str) -> None:
        for view_name, target in views.items():
            passes = self.passes[layer][view_name]
            for name in passes:
                image = passes[name]
                target.write(name, image, self.letters.get(name, "RGBA"))
                # The scene may have begun to ask for a noisy pass, which must not stay black.
                if (copy := CYCLES_COPIES.get(name)) and copy in target and copy not in passes:
                    target.write(copy, image)


def take(scene: Any, framing: Any = None) -> Snapshot:
    """Copy the scene's latest render from the render slot that is showing.

    If it was rendered for another scene's compositor, `framing` is that scene.
    """
    composite = {}
    layers: dict[str, dict[str, Mapping[str, Array]]] = defaultdict(dict)
    with tempfile.TemporaryDirectory(dir=bpy.app.tempdir) as folder:
        for view_name, path in _save(scene, Path(folder)).items():
            header = read_header(path)
            for (layer, _), passes in read_passes(path).items():
                if layer == "Composite" and layer not in scene.view_layers:
                    composite[view_name] = passes["Combined"]
                elif "Combined" in passes:
                    layers[layer][view_name] = passes
    metadata = metadata_of(header)
    if not layers or not any(key.startswith("cycles.") for key in metadata):
        raise QuellError("This render did not come from Cycles. Render with Cycles first.")
    slot, framing = history().slot(scene), framing or scene
    frame = int(metadata.get("Frame", scene.frame_current if slot.frame is None else slot.frame))
    border, window = _traced(framing, slot.border or view.border_of(framing), layers)
    for views in layers.values():
        views.update({key: {n: each[n][window] for n in each} for key, each in views.items()})
    copies = {**slot.copies, **noisy_copies(header)}
    return Snapshot(dict(layers), _letters(header), metadata, frame, composite, border, copies)


def read_metadata(scene: Any) -> dict[str, str]:
    """Read the latest render's metadata, which costs less than reading all its passes."""
    with tempfile.TemporaryDirectory(dir=bpy.app.tempdir) as folder:
        with output_as(scene, "OPEN_EXR"), suppress(RuntimeError):
            render_result().save_render(str(Path(folder, "render.exr")), scene=scene)
        return next((metadata_of(read_header(path)) for path in Path(folder).iterdir()), {})


def _save(scene: Any, folder: Path) -> dict[str, Path]:
    """Save the render as a multilayer EXR for each view, and return the paths by view."""
    if bpy.app.is_job_running("RENDER"):  # type: ignore[func-returns-value]
        raise QuellError("A render is running. Wait for it to finish.")
    mono, names = folder / "render.exr", view.view_names(scene)
    files = {}
    if image := render_result():
        # For stereo, Blender reports a failure although it writes the files, so look for those.
        with ExitStack() as undo, suppress(RuntimeError):
            undo.enter_context(output_as(scene, "OPEN_EXR_MULTILAYER", color_depth="32"))
            undo.enter_context(overridden(image, views_format="INDIVIDUAL"))
            for index, each in enumerate(scene.render.views):
                undo.enter_context(overridden(each, file_suffix=f"_{index}"))
                files[each.name] = folder / f"render_{index}.exr"
            image.save_render(str(mono), scene=scene)
    if mono.exists():
        return {names[0] if len(names) == 1 else "": mono}
    if written := {name: path for name, path in files.items() if path.exists()}:
        return written
    raise QuellError("There is no render of this scene to denoise. Render with Cycles first.")


@contextmanager
def output_as(scene: Any, file_format: str, **more: str | int) -> Iterator[None]:
    """Change the scene's output format meanwhile.

    Each setting limits the values of those after it, so the order of restoring them matters.
    """
    settings = scene.render.image_settings
    media = "MULTI_LAYER_IMAGE" if file_format == "OPEN_EXR_MULTILAYER" else "IMAGE"
    # Interleave: Blender 5 cannot write multi-part once a script has rendered one layer again.
    kind = {"use_exr_interleave": True, "media_type": media} if bpy.app.version >= (5, 0) else {}
    own_space = ["name"] if settings.color_management == "OVERRIDE" else []
    with (
        preserved(settings.linear_colorspace_settings, *own_space),
        preserved(settings, "color_mode", "color_depth", "views_format"),
        overridden(settings, **kind, file_format=file_format),
        overridden(settings, exr_codec="NONE", views_format="INDIVIDUAL", use_preview=False),
        overridden(settings, **more, color_management="FOLLOW_SCENE"),
    ):
        yield


def _letters(header: Header) -> dict[str, str]:
    return {
        name: place.letters if name.startswith("Crypto") else place.letters.upper()
        for places in find_passes(header).values()
        for name, place in places.items()
    }


def metadata_of(header: Header) -> dict[str, str]:
    return {
        field.name: field.value
        for field in header.specs[0].extra_attribs
        if isinstance(field.value, str)
        and field.name not in FILE_FIELDS
        and not field.name.startswith(("oiio:", "openexr:"))
    }


def _traced(scene: Any, border: view.Border, layers: Layers) -> tuple[view.Border, view.Region]:
    """Return the render region, and the part of the saved passes that is not Blender's padding.

    `border` may be a guess, or not apply to every layer. So it is used only if it cuts nothing off.
    """
    pictures = [originals(each)["Combined"] for views in layers.values() for each in views.values()]
    if pictures[0].shape[:2] != view.full_size(scene):
        return border, view.WHOLE
    window = view.region(scene, border)
    if view.is_padded(border) and all(
        np.count_nonzero(each[window]) == np.count_nonzero(each) for each in pictures
    ):
        return border, window
    return view.NO_BORDER, view.WHOLE
