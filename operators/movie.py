"""Blender's FFmpeg as the encoder of `blender -c quell review`."""

import shutil
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import bpy
import OpenImageIO as oiio  # noqa: N813 (its documented short name)

from ..denoise_core.files.write import write_parts
from ..denoise_core.review.pictures import Bytes

_CONTAINERS = {"mp4": "MPEG4", "mov": "QUICKTIME", "matroska": "MKV"}


def encode(frames: Iterator[Bytes], path: Path, container: str, rate: Fraction) -> None:
    """Encode the frames as a movie, by rendering an image strip in a temporary scene."""
    with TemporaryDirectory(prefix="quell-review-") as folder:
        files = []
        for index, pixels in enumerate(frames):
            files.append(Path(folder, f"{index}.png"))
            spec = oiio.ImageSpec(pixels.shape[1], pixels.shape[0], 3, "uint8")
            write_parts(files[-1], "png", [spec], [pixels])
        scene: Any = bpy.data.scenes.new("Review")
        try:
            strip = scene.sequence_editor_create().strips.new_image("Shot", str(files[0]), 1, 1)
            for file in files[1:]:
                strip.elements.append(file.name)
            scene.frame_end, scene.view_settings.view_transform = len(files), "Standard"
            _set_output(scene.render, (spec.width, spec.height), container, rate)
            scene.render.filepath = str(Path(folder, "movie"))
            bpy.ops.render.render(animation=True, scene=scene.name)
        finally:
            bpy.data.scenes.remove(scene)
        shutil.copyfile(Path(folder, "movie"), path)


def _set_output(render: Any, size: tuple[int, int], container: str, rate: Fraction) -> None:
    render.resolution_x, render.resolution_y = size
    render.fps = max(round(rate), 1)
    render.fps_base = float(render.fps / rate)
    render.use_file_extension, render.dither_intensity = False, 0
    if bpy.app.version >= (5, 0):
        render.image_settings.media_type = "VIDEO"
    render.image_settings.file_format = "FFMPEG"
    render.ffmpeg.format, render.ffmpeg.codec = _CONTAINERS[container], "H264"
    render.ffmpeg.constant_rate_factor = "PERC_LOSSLESS"
