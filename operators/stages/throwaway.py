"""Where Blender saves a frame in the trace stage, since it insists on saving each.

That file is also the only way to read Cycles' metadata.
"""

import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import bpy

from ...denoise_core.files.image import read_header
from .. import main_thread
from ..cycles.snapshot import metadata_of, output_as, read_metadata
from ..overrides import overridden


class ThrowawayOutput:
    def __init__(self, scene: Any, **settings: bool) -> None:
        """Send the output to a temporary folder and apply these render settings, until `close`."""
        self._scene, self._folder = scene, Path(tempfile.mkdtemp(dir=bpy.app.tempdir))
        self._undo, self._saving = ExitStack(), ExitStack()
        self._undo.callback(shutil.rmtree, self._folder, ignore_errors=True)
        changes = overridden(scene.render, **settings), output_as(scene, "OPEN_EXR")
        main_thread.call(lambda: [self._undo.enter_context(each) for each in changes])
        self._divert()

    def before_saving(self) -> None:
        self._divert()  # A handler may have set the output for this frame.
        if bpy.app.background:
            self._saving.enter_context(_unlogged(self._folder.name))

    def after_saving(self, *, is_wanted: bool) -> dict[str, str]:
        """Delete the saved frame, and return its metadata if that is wanted."""
        with self._saving:
            saved, metadata = list(self._folder.iterdir()), {}
            if is_wanted:
                metadata = (
                    metadata_of(read_header(saved[0])) if saved else read_metadata(self._scene)
                )
        for each in saved:
            each.unlink()
        return metadata

    def close(self) -> None:
        self._saving.close()
        main_thread.call(self._undo.close)

    def _divert(self) -> None:
        settings, path = self._scene.render, str(self._folder / "frame")
        if settings.filepath != path:
            main_thread.call(lambda: self._undo.enter_context(overridden(settings, filepath=path)))


@contextmanager
def _unlogged(word: str) -> Iterator[None]:
    """Keep lines with this word out of the log, where render managers look for saved files."""
    sys.stdout.flush()
    with tempfile.TemporaryFile() as held, os.fdopen(os.dup(1), "wb") as log:
        os.dup2(held.fileno(), 1)
        try:
            yield
        finally:
            sys.stdout.flush()
            os.dup2(log.fileno(), 1)
            held.seek(0)
            log.writelines(line for line in held if word.encode() not in line)
