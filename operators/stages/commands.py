"""The buttons that start one stage or a preview, whichever stage the scene is set to."""

from typing import Any

import bpy
from bpy.props import IntProperty
from bpy.types import Context, Operator

from .. import session
from ..render.frames import shot_of
from .choice import PREVIEW, Request


class _RenderStage(Operator):
    stage: str

    def frames(self) -> range | None:
        """Return the frames to render, or None for all."""
        return None

    @classmethod
    def poll(cls, context: Any) -> bool:
        is_rendering = bpy.app.is_job_running("RENDER")  # type: ignore[func-returns-value]
        return bool(context.engine == "CYCLES" and not is_rendering)

    def execute(self, context: Context) -> set[Any]:
        # After a click the render goes to the background. A script waits for it.
        how: Any = "INVOKE_DEFAULT" if self.options.is_invoke else "EXEC_DEFAULT"
        outcome: Any = set()
        request = session.per_file(Request)
        request.stage, request.frames = self.stage, self.frames()
        try:
            outcome = bpy.ops.render.render(how, animation=self.stage != PREVIEW)
        except RuntimeError as error:
            self.report({"ERROR"}, str(error).strip().removeprefix("Error: "))
        if "RUNNING_MODAL" not in outcome:
            request.stage = request.frames = None
        return {"FINISHED" if outcome - {"CANCELLED"} else "CANCELLED"}

    def invoke(self, context: Context, event: Any) -> set[Any]:
        return self.execute(context)


class QUELL_OT_preview_frame(_RenderStage):
    """Render this frame with its neighbours, as the animation will have it, but write no file"""

    bl_idname, bl_label, stage = "quell.preview_frame", "Preview Frame", PREVIEW


class QUELL_OT_trace_shot(_RenderStage):
    """Trace each frame of the range into a file under Traces, to be finished afterwards"""

    bl_idname, bl_label, stage = "quell.trace_shot", "Trace Shot", "trace"


class QUELL_OT_finish_shot(_RenderStage):
    """Denoise, composite and save the frames of the range from their trace files"""

    bl_idname, bl_label, stage = "quell.finish_shot", "Finish Shot", "finish"


def _frame_property(name: str) -> Any:
    description = f"The {name.lower()} frame to retake"
    return IntProperty(name=name, description=description, options={"SKIP_SAVE"})


class QUELL_OT_retake_frames(_RenderStage):
    """Trace some frames again after an edit, and keep the other frames' trace files as they are"""

    bl_idname, bl_label, stage = "quell.retake_frames", "Retake Frames", "retake"

    first: _frame_property("First")  # type: ignore[valid-type]
    last: _frame_property("Last")  # type: ignore[valid-type]

    def frames(self) -> range:
        return range(self.first, max(self.first, self.last) + 1)

    def execute(self, context: Any) -> set[Any]:
        self._start_at_the_current_frame(context)
        if not any(each in self.frames() for each in shot_of(context.scene)):
            self.report({"ERROR"}, "None of these frames is in the scene's range.")
            return {"CANCELLED"}
        return super().execute(context)

    def invoke(self, context: Any, event: Any) -> set[Any]:
        self._start_at_the_current_frame(context)
        return context.window_manager.invoke_props_dialog(self, confirm_text="Retake")

    def _start_at_the_current_frame(self, context: Any) -> None:
        if not self.properties.is_property_set("first"):
            self.first = context.scene.frame_current
        if not self.properties.is_property_set("last"):
            self.last = self.first


classes = (
    QUELL_OT_preview_frame,
    QUELL_OT_trace_shot,
    QUELL_OT_retake_frames,
    QUELL_OT_finish_shot,
)
