"""Denoises rendered frames on disk, as `quell denoise` does."""

# Blender declares properties by annotations that are calls.
# mypy: disable-error-code="valid-type"

from typing import TYPE_CHECKING, Any

import bpy
from bpy.props import BoolProperty, StringProperty
from bpy.types import Context, Event

from ..denoise_core.errors import QuellError
from . import session
from .background import BackgroundOperator, Work
from .cycles.view import file_views, output_pattern
from .settings.options import layer_passes, scene_options

if TYPE_CHECKING:
    from ..denoise_core.batch.jobs import Report
    from ..denoise_core.monitor import Monitor

_RELATIVE: Any = {"PATH_SUPPORTS_BLEND_RELATIVE"}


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
    output: StringProperty(
        name="Output",
        description="A folder or a sequence. Empty: the folder 'denoised' beside the input",
        subtype="FILE_PATH",
        options=_RELATIVE,
    )
    frames: StringProperty(name="Frames", description="Such as 1-10,15. Empty: all that exist")
    resume: BoolProperty(
        name="Resume",
        description="Redo only the frames whose input, neighbours or settings have changed, or "
        "whose output is missing or damaged",
    )
    overwrite: BoolProperty(
        name="Overwrite",
        description="Also replace files in the output that Quell did not write, such as renders",
        options={"SKIP_SAVE"},
    )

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
        from ..denoise_core.batch.plan import Request, plan_shots
        from ..denoise_core.batch.run import run_plan

        scene = context.scene
        if not self.filepath and scene.render.is_movie_format:
            raise QuellError("The scene's output is a video. Render to images, or choose an input.")
        options = scene_options(scene)
        request = Request(
            inputs=[bpy.path.abspath(self.filepath)] if self.filepath else _outputs(scene),
            output=bpy.path.abspath(self.output) or None,
            frames=self.frames or None,
            overwrite=self.overwrite,
            layers=layer_passes(scene),
            resume=self.resume,
        )

        def work(monitor: "Monitor") -> "list[Report]":
            plan, runner = plan_shots(request, options, monitor.progress), session.runner(options)
            try:
                reports = run_plan(plan, options, monitor.progress, runner=runner)
            finally:
                session.release()
            for warning in [*plan.warnings, *_remarks(reports)]:
                monitor.warn(warning)
            return reports

        return work

    def conclude(self, context: Context, result: "list[Report]") -> str:
        from ..denoise_core.batch.jobs import summary

        told = summary([(report.source, report.status) for report in result])
        if failed := [report for report in result if report.status == "failed"]:
            raise QuellError(f"{told} {failed[0].message}")
        folders = sorted({str(report.target.parent) for report in result if report.target})
        return f"{told} See {', '.join(folders)}"


def _outputs(scene: Any) -> list[str]:
    """The sequences that rendering the scene writes."""
    patterns = (output_pattern(scene, view) for view in file_views(scene))
    return [before + "#" * digits + after for before, digits, after in patterns]


def _remarks(reports: "list[Report]") -> list[str]:
    """Each different warning or reason once, with the first file that it concerns."""
    firsts: dict[str, str] = {}
    for report in reports:
        for text in filter(None, [report.message, *report.warnings]):
            firsts.setdefault(text, report.source.name)
    return [f"{name}: {text}" for text, name in firsts.items()]


classes = (QUELL_OT_denoise_sequence,)
