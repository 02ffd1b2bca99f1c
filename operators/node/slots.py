"""The pixels in a node's slots.

They sit in temporary files, because Blender asks to save any image that was changed in memory.
"""

from pathlib import Path
from typing import Any, NamedTuple

import bpy
import numpy as np
import OpenImageIO as oiio  # noqa: N813 (its documented short name)

from ...denoise_core.errors import QuellError
from ...denoise_core.files.image import read_image
from ...denoise_core.files.layout import find_passes
from ...denoise_core.files.passes import pass_of
from ...denoise_core.filter.arrays import Array
from .group import SIGNATURE_FLOOR


class NodeImage(NamedTuple):
    pixels: Array
    """The pixels, with rows bottom-up."""
    windows: oiio.ImageSpec | None = None
    """An EXR's data and display windows, by which Blender 5 places the pixels in the frame."""


def path_of(slot: Any) -> Path:
    return Path(bpy.app.tempdir, f"quell-node-{slot.session_uid}.exr")


def attach(slot: Any) -> None:
    """Have the slot show its file. Changes nothing if it does."""
    path = path_of(slot)
    if not path.exists():
        clear(path)
    if slot.packed_file:
        slot.unpack(method="REMOVE")
    if (slot.source, slot.filepath) != ("FILE", str(path)):
        slot.source, slot.filepath = "FILE", str(path)
        keep_as_stored(slot)


def keep_as_stored(image: Any) -> None:
    image.colorspace_settings.is_data = True
    image.alpha_mode = "CHANNEL_PACKED"


def write_next(path: Path, noisy: NodeImage, clean: Array) -> None:
    """Write a slot's next picture, with the signature as its alpha.

    Any thread may call this, as the compositor does not see the file yet.
    """
    pixels = np.empty((*clean.shape[:2], 4), np.float32)
    pixels[..., :3] = noisy.pixels[..., :3]
    with np.errstate(all="ignore"):
        length = np.sqrt(np.einsum("yxc,yxc->yx", pixels[..., :3], pixels[..., :3]))
    pixels[..., 3] = length + SIGNATURE_FLOOR
    pixels[..., :3] = clean[..., :3]
    write(path, NodeImage(pixels, noisy.windows))


def read_again(image: Any) -> None:
    image.reload()
    image.update_tag()  # The compositor keeps a copy of its own.


def write(path: Path, picture: NodeImage) -> None:
    pixels, windows = picture
    if pixels.shape[2] == 1:
        pixels = pixels.repeat(3, axis=2)
    spec = oiio.ImageSpec(pixels.shape[1], pixels.shape[0], pixels.shape[2], oiio.FLOAT)
    if windows:
        spec.roi, spec.roi_full = windows.roi, windows.roi_full
    spec.attribute("compression", "none")
    file: Any = oiio.ImageOutput.create("exr")
    rows = np.ascontiguousarray(pixels[::-1], np.float32)
    if not (file.open(str(path), spec) and file.write_image(rows) and file.close()):
        raise QuellError(
            f"Cannot write {path} ({file.geterror()}). Free space in Blender's temporary folder."
        )


def read(path: Path) -> NodeImage:
    image = read_image(path)
    (passes,) = find_passes(image.header).values()
    (place,) = passes.values()
    return NodeImage(pass_of(image, place))


def clear(path: Path) -> None:
    write(path, NodeImage(np.zeros((1, 1, 4), np.float32)))
