"""The pixels in a node's slots.

They sit in temporary files, because Blender asks to save any image that was changed in memory.
"""

from collections.abc import Iterable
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


class Picture(NamedTuple):
    pixels: Array
    """Rows bottom-up."""
    windows: oiio.ImageSpec | None = None
    """Where an EXR places them in a larger frame, which Blender 5 heeds."""


_contents: dict[Path, object] = {}
"""What each file was made from."""


def path_of(slot: Any) -> Path:
    return Path(bpy.app.tempdir, f"quell-node-{slot.session_uid}.exr")


def attach(slot: Any) -> None:
    """Have the slot show its file. Changes nothing if it does."""
    path = path_of(slot)
    if not path.exists():
        _clear(path)
    if slot.packed_file:
        slot.unpack(method="REMOVE")
    if (slot.source, slot.filepath) != ("FILE", str(path)):
        slot.source, slot.filepath = "FILE", str(path)
        keep_as_stored(slot)


def keep_as_stored(image: Any) -> None:
    image.colorspace_settings.is_data = True
    image.alpha_mode = "CHANNEL_PACKED"


def holds(path: Path, origin: object) -> bool:
    return _contents.get(path) == origin


def draft(path: Path, noisy: Picture, clean: Array) -> None:
    """Write a slot's next picture. Any thread may, as the compositor does not see it yet."""
    pixels = np.empty((*clean.shape[:2], 4), np.float32)
    pixels[..., :3] = noisy.pixels[..., :3]
    with np.errstate(all="ignore"):
        length = np.sqrt(np.einsum("yxc,yxc->yx", pixels[..., :3], pixels[..., :3]))
    pixels[..., 3] = length + SIGNATURE_FLOOR
    pixels[..., :3] = clean[..., :3]
    write(path, Picture(pixels, noisy.windows))


def publish(slot: Any, drafted: Path, origin: object) -> None:
    _contents[drafted.replace(path_of(slot))] = origin
    read_again(slot)


def empty(slot: Any) -> None:
    if _contents.get(path_of(slot)) is not None:
        _clear(path_of(slot))
        read_again(slot)


def read_again(image: Any) -> None:
    image.reload()
    image.update_tag()  # The compositor keeps a copy of its own.


def sweep(in_use: Iterable[Any]) -> None:
    """Delete the files of all other slots."""
    for path in _contents.keys() - set(map(path_of, in_use)):
        del _contents[path]
        path.unlink(missing_ok=True)


def write(path: Path, picture: Picture) -> None:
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
            f"Cannot write {path} ({file.geterror()}). Make room in Blender's temporary folder."
        )


def read(path: Path) -> Picture:
    image = read_image(path)
    (passes,) = find_passes(image.header).values()
    (place,) = passes.values()
    return Picture(pass_of(image, place))


def _clear(path: Path) -> None:
    write(path, Picture(np.zeros((1, 1, 4), np.float32)))
    _contents[path] = None
