"""Keeping the old video until the new one is complete. Blender would empty it at the start."""

import os
import shutil
import zlib
from contextlib import suppress
from pathlib import Path

import bpy

from ..cycles.render import Render


class PartialMovie:
    def __init__(self, render: Render) -> None:
        """Redirect the video into a hidden folder beside it, which the next attempt reuses."""
        self._render, settings = render, render.scene.render
        video = Path(settings.frame_path())
        self._folder = video.with_name(f".quell-{zlib.crc32(os.fsencode(video.name)):08x}.partial")
        shutil.rmtree(self._folder, ignore_errors=True)
        render.copy_with(filepath=f"{self._folder}{os.sep}{bpy.path.basename(settings.filepath)}")

    def end(self) -> None:
        """Move the video into place, unless it was cut short and would replace another."""
        for each in self._folder.glob("*"):
            target = self._folder.with_name(each.name)
            if self._render.finished_scenes and not (self._render.stopped and target.exists()):
                each.replace(target)
        with suppress(OSError):
            shutil.rmtree(self._folder)
