"""Having Blender skip the frames that Quell chooses, at no cost.

With Overwrite off, Blender looks for frames to skip under the path that it copied as the render
began, but saves under the scene's. So it is given a decoy folder, with an empty file for each.
"""

import os
import shutil
import tempfile
from collections.abc import Collection
from pathlib import Path

import bpy

from .. import main_thread
from ..cycles import view
from ..cycles.render import Render
from ..overrides import overridden

# The camera changes from frame to frame, and the decoy's names must not.
_ANY_CAMERA = "quell-camera"


class Decoy:
    def __init__(self, render: Render) -> None:
        scene, self._folder = render.scene, Path(tempfile.mkdtemp(dir=bpy.app.tempdir))
        name = bpy.path.basename(scene.render.filepath).replace(view.CAMERA_NAME, _ANY_CAMERA)
        self._scene, self._path = scene, f"{self._folder}{os.sep}{name}"
        render.copy_with(filepath=self._path, use_overwrite=False, use_placeholder=False)

    def skip(self, frames: Collection[int]) -> None:
        def touch() -> None:
            with overridden(self._scene.render, filepath=self._path):
                for frame in frames:
                    for each in view.file_views(self._scene):
                        Path(self._scene.render.frame_path(frame=frame, view=each)).touch()

        if frames:
            main_thread.call(touch)

    def move_stills(self, folder: Path) -> None:
        """Move stills to their real folder, since Blender saves them under the decoy's path."""
        camera = self._scene.camera.name if self._scene.camera else ""
        for stray in (each for each in self._folder.iterdir() if each.stat().st_size):
            folder.mkdir(parents=True, exist_ok=True)
            shutil.move(stray, folder / stray.name.replace(_ANY_CAMERA, camera))

    def remove(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
