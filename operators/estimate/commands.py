"""The Estimate Samples button, and the one that applies its answer."""

from collections.abc import Generator
from datetime import timedelta
from typing import Any

import bpy
from bpy.types import Context, Event, Operator

from ...denoise_core.errors import Cancelled, QuellError
from ..background import fail, redraw
from ..settings import estimate
from ..settings.scene import is_wanted


class QUELL_OT_estimate_samples(Operator):
    """Find the samples at which Quell is as clean as Blender's denoiser is at the scene's own"""

    bl_idname = "quell.estimate_samples"
    bl_label = "Estimate Samples"

    @classmethod
    def poll(cls, context: Context) -> bool:
        cls.poll_message_set(estimate.obstacle() or "")
        return not estimate.obstacle()

    def execute(self, context: Context) -> set[Any]:
        try:
            for _ in self._work(context.scene):
                pass
        except (QuellError, KeyboardInterrupt) as error:
            return fail(self, error)
        return {"FINISHED"}

    def invoke(self, context: Any, event: Event) -> set[Any]:
        if bpy.app.background:
            return self.execute(context)
        self._steps = self._work(context.scene)
        self._timer = context.window_manager.event_timer_add(0.02, window=context.window)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Any, event: Event) -> set[Any]:
        """Swallow all events, since an edit or a save would find the scene's working copy."""
        try:
            if event.type == "ESC":
                raise Cancelled("The estimate was stopped.")
            if event.type == "TIMER":
                status = f"{self.bl_label}: {next(self._steps):.0%}. Press Esc to stop"
                context.workspace.status_text_set(status)
        except Exception as error:
            self.cancel(context)
            if isinstance(error, QuellError):
                return fail(self, error)
            if isinstance(error, StopIteration):
                return {"FINISHED"}
            raise
        return {"RUNNING_MODAL"}

    def cancel(self, context: Any) -> None:
        self._steps.close()
        context.window_manager.event_timer_remove(self._timer)
        if context.workspace:
            context.workspace.status_text_set(None)
        redraw("PROPERTIES", "IMAGE_EDITOR")

    def _work(self, scene: Any) -> Generator[float, None, None]:
        from .comparison import compare

        _check(scene)
        estimate.forget(scene)
        samples, seconds = yield from compare(scene)
        summary = _summary(samples, scene.cycles.samples, seconds)
        estimate.remember(scene, samples, summary)
        self.report({"INFO"}, summary)


class QUELL_OT_apply_estimate(Operator):
    """Set the samples to the estimate, raise the noise threshold to match, and tick Every Render"""

    bl_idname = "quell.apply_estimate"
    bl_label = "Apply Estimate"
    bl_options = {"UNDO"}

    @classmethod
    def poll(cls, context: Context) -> bool:
        cls.poll_message_set("There is no estimate for these settings. Press Estimate Samples")
        return estimate.latest(context.scene) is not None

    def execute(self, context: Any) -> set[Any]:
        scene = context.scene
        samples = scene.quell.estimated_samples
        self.report({"INFO"}, f"Using {samples} samples. {estimate.side_effects(scene, samples)}")
        estimate.set_samples(scene, samples, like=scene)
        scene.quell.every_render = True
        estimate.forget(scene)
        return {"FINISHED"}


def _check(scene: Any) -> None:
    if bpy.app.is_job_running("RENDER"):  # type: ignore[func-returns-value]
        raise QuellError("A render is running. Wait for it to finish.")
    if scene.render.engine != "CYCLES":
        raise QuellError("The render engine is not Cycles. Switch to Cycles first.")
    if not any(layer.use and is_wanted(layer) for layer in scene.view_layers):
        raise QuellError("Denoising is turned off for every view layer.")
    if scene.cycles.time_limit or scene.cycles.use_sample_subset:
        raise QuellError(
            "Quell cannot tell how many samples it needs under a Time Limit or a Sample Subset. "
            "Turn that off for the estimate."
        )


def _summary(samples: int, present: int, seconds: float) -> str:
    if samples >= present:
        return f"With these settings Quell needs all {present} samples."
    match = f"{samples} samples match Blender's denoiser at {present}."
    if seconds <= 0:
        return f"{match} On this machine, denoising takes the time that they save."
    time = f"{seconds:.1f} s" if seconds < 60 else str(timedelta(seconds=round(seconds)))
    return f"{match} That saves about {time} a frame, with set-up and denoising counted."


classes = (QUELL_OT_estimate_samples, QUELL_OT_apply_estimate)
