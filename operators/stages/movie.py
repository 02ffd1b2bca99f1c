"""Keeping a finished video until the next one is whole. Blender empties it before frame one."""

import os
import shutil
import zlib
from contextlib import suppress
from pathlib import Path

import bpy

from ..cycles.render import Render


class PartialMovie:
    def __init__(self, render: Render) -> None:
        """Blender writes into a hidden folder beside the video, which the next attempt reuses."""
        self._render, settings = render, render.scene.render
        video = Path(settings.frame_path())
        self._folder = video.with_name(f".quell-{zlib.crc32(os.fsencode(video.name)):08x}.partial")
        shutil.rmtree(self._folder, ignore_errors=True)
        render.copy_with(filepath=f"{self._folder}{os.sep}{bpy.path.basename(settings.filepath)}")

    def end(self) -> None:
        """A video that was cut short replaces none."""
        for each in self._folder.glob("*"):
            target = self._folder.with_name(each.name)
            if self._render.traced and not (self._render.stopped and target.exists()):
                each.replace(target)
        with suppress(OSError):
            shutil.rmtree(self._folder)
