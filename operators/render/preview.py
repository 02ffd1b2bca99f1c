"""A render of one frame with its neighbours, as the animation will have it, that writes no file."""

from contextlib import ExitStack

import bpy

from .. import main_thread
from ..cycles.compositor import running_nodes
from ..cycles.render import Render
from ..overrides import overridden
from .every_render import EveryRender


class Preview(EveryRender):
    is_preview = True

    def __init__(self, render: Render) -> None:
        super().__init__(render)
        self._muted = ExitStack()
        main_thread.call(self._mute_file_outputs)

    def end(self) -> None:
        super().end()
        main_thread.call(self._muted.close)

    def _mute_file_outputs(self) -> None:
        """Mute File Output nodes in all scenes, since scene strips run their compositors too."""
        for node in [node for scene in bpy.data.scenes for node in running_nodes(scene)]:
            if node.type == "OUTPUT_FILE":
                self._muted.enter_context(overridden(node, mute=True))
