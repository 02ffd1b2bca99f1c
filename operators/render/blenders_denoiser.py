"""The picture that Blender's denoiser would make of the present render, to compare with."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from bpy.types import Context

from .. import session
from ..background import BackgroundOperator, Work
from ..cycles.history import history
from ..cycles.passes import GUIDES
from ..settings.options import options_for
from .compare import before_pictures

if TYPE_CHECKING:
    from ...denoise_core.filter.arrays import Array
    from ...denoise_core.monitor import Monitor

# How many guides Cycles' denoiser gets for each value of its Passes setting.
_GUIDE_COUNTS = {"RGB": 0, "RGB_ALBEDO": 1, "RGB_ALBEDO_NORMAL": 2}


class QUELL_OT_run_blenders_denoiser(BackgroundOperator):
    """Make the picture that Open Image Denoise would make of this render's noisy passes, with the
    settings under Cycles' Denoise. The render stays as it is"""

    bl_idname = "quell.run_blenders_denoiser"
    bl_label = "Run Blender's Denoiser"

    def prepare(self, context: Any) -> Work:
        from ...denoise_core.filter.guided import Guidance, denoise_guided
        from ...denoise_core.filter.picture import Picture
        from ...denoise_core.filter.repair import repaired
        from ..cycles.noisy import originals
        from ..cycles.snapshot import take

        scene, cycles = context.scene, context.scene.cycles
        snapshot, self._render = take(scene), history().identity(scene)
        quality, prefilter = cycles.denoising_quality.lower(), cycles.denoising_prefilter.lower()
        options = options_for(scene, quality=quality, prefilter=prefilter)
        names = GUIDES[: _GUIDE_COUNTS[cycles.denoising_input_passes]]

        def denoised(passes: "Mapping[str, Array]", monitor: "Monitor") -> "Array":
            """Denoise the combined pass with the network alone, without Quell's corrections."""
            runner, color = session.runner(options), Picture("", repaired(passes["Combined"]))
            guides = [Picture(n, repaired(passes[n], is_light=False)) for n in names if n in passes]
            guidance = Guidance(options, guides)
            return runner.attempt(
                lambda: denoise_guided(runner, guidance, [color], monitor)[0], monitor
            )

        def work(monitor: "Monitor") -> Any:
            views = {
                (layer, view): each[view]
                for layer, each in snapshot.passes.items()
                for view in each
            }
            steps = dict(zip(views, monitor.split([1] * len(views)), strict=True))
            try:
                return {key: denoised(originals(views[key]), steps[key]) for key in views}
            finally:
                session.release()

        return work

    def conclude(self, context: Context, result: Any) -> str:
        before_pictures().blenders = self._render, result
        settings = context.window_manager.quell_compare  # type: ignore[union-attr]
        settings.against = "BLENDER"
        if settings.show == "AFTER":
            settings.show = "WIPE"
        return "Blender's denoiser has made its picture"


classes = (QUELL_OT_run_blenders_denoiser,)
