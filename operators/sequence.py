"""Denoises rendered frames on disk, as `quell denoise` does."""

# Blender declares properties by annotations that are calls.
# mypy: disable-error-code="valid-type"

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import bpy
from bpy.props import BoolProperty, StringProperty
from bpy.types import Context, Event

from ..denoise_core.batch.arguments import ARGUMENTS, ShotArguments
from ..denoise_core.batch.jobs import FileResult, summary
from ..denoise_core.errors import QuellError
from ..denoise_core.options import Options
from . import session
from .background import BackgroundOperator, Work
from .cycles.view import file_views, full_size, output_pattern
from .render.sampling import filter_width
from .settings.options import layer_passes, scene_options

if TYPE_CHECKING:
    from ..denoise_core.monitor import Monitor

_RELATIVE: Any = {"PATH_SUPPORTS_BLEND_RELATIVE"}


def _property(name: str, **more: Any) -> Any:
    make: Any = BoolProperty if ARGUMENTS[name].kind == "switch" else StringProperty
    return make(name=name.title(), description=ARGUMENTS[name].help, **more)


class QUELL_OT_denoise_sequence(BackgroundOperator):
    """Denoise frames on disk with the scene's Quell settings, and save them as new files"""

    bl_idname = "quell.denoise_sequence"
    bl_label = "Denoise Sequence"

    filepath: StringProperty(
        name="Input",
        description="A folder, a sequence such as shot_####.exr, or one file. "
        "Empty: the scene's output",
        subtype="FILE_PATH",
        options=_RELATIVE,
    )
    output: _property("output", subtype="FILE_PATH", options=_RELATIVE)
    frames: _property("frames")
    resume: _property("resume")
    overwrite: _property("overwrite", options={"SKIP_SAVE"})

    def invoke(self, context: Any, event: Event) -> set[Any]:
        return context.window_manager.invoke_props_dialog(self, width=420, confirm_text="Denoise")

    def draw(self, context: Any) -> None:
        layout: Any = self.layout
        layout.use_property_split = True
        layout.prop(self, "filepath", placeholder=bpy.path.basename(_outputs(context.scene)[0]))
        layout.prop(self, "output", placeholder="denoised/")
        layout.prop(self, "frames", placeholder="All")
        layout.prop(self, "resume")
        layout.prop(self, "overwrite")

    def execute(self, context: Context) -> set[Any]:
        # After the dialog the work goes to the background. A script waits for it.
        return self.start(context) if self.options.is_invoke else super().execute(context)

    def prepare(self, context: Any) -> Work:
        from ..denoise_core.batch.execution import execute

        scene = context.scene
        if not self.filepath and scene.render.is_movie_format:
            raise QuellError("The scene's output is a video. Render to images, or choose an input.")
        inputs = (bpy.path.abspath(self.filepath),) if self.filepath else _outputs(scene)
        options, notice = _options(scene, inputs)
        arguments = ShotArguments(
            inputs=inputs,
            options=options,
            output=bpy.path.abspath(self.output) or None,
            frames=self.frames or None,
            overwrite=self.overwrite,
            layers=layer_passes(scene),
            resume=self.resume,
        )

        def work(monitor: "Monitor") -> list[FileResult]:
            results = execute(arguments, monitor, runner_for=session.runner)
            for warning in filter(None, [notice, *_remarks(results)]):
                monitor.warn(warning)
            return results

        return work

    def conclude(self, context: Context, result: list[FileResult]) -> str:
        if failed := [each for each in result if each.status == "failed"]:
            raise QuellError(f"{summary(result)} {failed[0].message}")
        folders = sorted({str(each.output.parent) for each in result if each.output})
        return f"{summary(result)} See {', '.join(folders)}"


def _outputs(scene: Any) -> tuple[str, ...]:
    """Return the path patterns, such as `shot_####.exr`, that rendering the scene writes."""
    patterns = (output_pattern(scene, view) for view in file_views(scene))
    return tuple(before + "#" * digits + after for before, digits, after in patterns)


def _options(scene: Any, inputs: tuple[str, ...]) -> tuple[Options, str | None]:
    """Return the options for denoising these frames, and a warning or None.

    If the scene has N x N subpixels, they apply to frames of N times its size. Frames of other
    sizes get the warning, unless they are trace files or have a record.
    """
    from ..denoise_core.batch.inputs import find_sequences
    from ..denoise_core.files.image import peek_header
    from ..denoise_core.files.record import read_record
    from ..denoise_core.files.traces import peek_note

    options, count = scene_options(scene), scene.quell.subpixels
    header = peek_header(find_sequences(inputs)[0][0].path) if count > 1 else None
    if not header or peek_note(header.path) or read_record(header):
        return options, None
    height, width = (count * side for side in full_size(scene))
    if (header.specs[0].full_height, header.specs[0].full_width) == (height, width):
        return replace(options, subpixels=count, filter_width=round(filter_width(scene), 6)), None
    return options, (
        f"These frames are denoised without subpixels: {count} x {count} takes trace files, or "
        f"frames of {width} x {height} pixels."
    )


def _remarks(results: list[FileResult]) -> list[str]:
    """List each distinct warning or message once, with the first file that it concerns."""
    firsts: dict[str, str] = {}
    for result in results:
        for text in filter(None, [result.message, *result.warnings]):
            firsts.setdefault(text, result.input.name)
    return [f"{name}: {text}" for text, name in firsts.items()]


classes = (QUELL_OT_denoise_sequence,)
