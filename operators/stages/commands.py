"""Trace Shot and Finish Shot: Render Animation as one stage, whichever the scene is set to."""

from typing import Any

import bpy
from bpy.types import Context, Operator

from .. import session
from .choice import Request


class _RenderStage(Operator):
    stage: str

    @classmethod
    def poll(cls, context: Any) -> bool:
        is_rendering = bpy.app.is_job_running("RENDER")  # type: ignore[func-returns-value]
        return bool(context.engine == "CYCLES" and not is_rendering)

    def execute(self, context: Context) -> set[Any]:
        # After a click the render goes to the background. A script waits for it.
        how: Any = "INVOKE_DEFAULT" if self.options.is_invoke else "EXEC_DEFAULT"
        outcome: Any = set()
        request = session.per_file(Request)
        request.stage = self.stage
        try:
            outcome = bpy.ops.render.render(how, animation=True)
        except RuntimeError as error:
            self.report({"ERROR"}, str(error).strip().removeprefix("Error: "))
        if "RUNNING_MODAL" not in outcome:
            request.stage = None
        return {"FINISHED" if outcome - {"CANCELLED"} else "CANCELLED"}

    def invoke(self, context: Context, event: Any) -> set[Any]:
        return self.execute(context)


class QUELL_OT_trace_shot(_RenderStage):
    """Trace each frame of the range into a file under Traces, to be finished afterwards"""

    bl_idname, bl_label, stage = "quell.trace_shot", "Trace Shot", "trace"


class QUELL_OT_finish_shot(_RenderStage):
    """Denoise, composite and save the frames of the range from their trace files"""

    bl_idname, bl_label, stage = "quell.finish_shot", "Finish Shot", "finish"


classes = (QUELL_OT_trace_shot, QUELL_OT_finish_shot)
