"""The Denoise Render button."""

import time
from typing import Any

from bpy.types import Context

from ...denoise_core.errors import Cancelled
from ...ui.properties import scene_options
from .. import session
from ..background import BackgroundOperator, Work
from . import run
from .flip import is_noisy_picture


class QUELL_OT_denoise_render(BackgroundOperator):
    """Denoise the latest render, starting from its noisy picture"""

    bl_idname = "quell.denoise_render"
    bl_label = "Denoise Render"

    def prepare(self, context: Context) -> Work:
        from .after import denoise_snapshot
        from .replay import check_fits
        from .snapshot import take

        scene = context.scene
        options, snapshot = session.options(scene, **scene_options(scene)), take(scene)
        check_fits(scene, snapshot)
        self._subject = run.identity(context.scene)

        def work(monitor: Any) -> Any:
            runner, start = session.runner(options), time.perf_counter()
            try:
                denoised = denoise_snapshot(runner, options, snapshot, monitor)
                return denoised, runner, time.perf_counter() - start
            finally:
                runner.release()

        return work

    def conclude(self, context: Any, result: Any) -> str:
        from .replay import replay

        denoised, runner, seconds = result
        if run.identity(context.scene) != self._subject:
            raise Cancelled("The render, its slot or the scene changed, so nothing was denoised.")
        replay(context.scene, denoised)
        if is_noisy_picture(getattr(context.space_data, "image", None)):
            context.space_data.image = run.render_result()
        return session.summarise(runner, seconds)


classes = (QUELL_OT_denoise_render,)
