"""Writing pixels under their headers, through OpenImageIO."""

import mmap
import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import OpenImageIO as oiio  # noqa: N813 (its documented short name)

from ..errors import NoMemoryError, QuellError
from ..filter.arrays import Array
from ..passes.roles import could_be
from .atomic import replacing
from .attributes import restore
from .formats import EXR
from .image import Pixels, id_channels, library_name, read_header, read_image
from .layout import Key

_UINT, _FLOAT = struct.pack("<i", 0), struct.pack("<i", 2)  # OpenEXR's codes for pixel types


def write_parts(
    path: Path,
    format: str,
    specs: Sequence[oiio.ImageSpec],
    parts: Iterable[Pixels],
    carried: Sequence[bytes] = (),
    check: Callable[[], None] = lambda: None,
) -> None:
    """Write an image file atomically, and check that it can be read back.

    `carried` holds the raw EXR attributes from `attributes.extract`. `check` runs just before the
    file is replaced, and may raise to prevent that.
    """
    with replacing(path, check) as partial:
        if format == "jpeg":  # The JPEG encoder ends the whole process if the disk fills up.
            _check_free_space(partial, 2 * specs[0].image_bytes() + 65_536)
        _encode(partial, format, [_ids_as_floats(spec) for spec in specs], parts)
        if format == EXR and any(map(id_channels, specs)):
            _restore_ids(partial, specs)
        if carried:
            restore(partial, carried)
        # The other encoders may not notice that the disk filled up while they wrote their last
        # buffer.
        _check_free_space(partial, 1)
        try:
            (read_header if format == EXR else read_image)(partial)
        except NoMemoryError:
            raise
        except QuellError:
            raise OSError("it came out incomplete") from None


def write_passes(
    path: Path,
    layers: Mapping[Key, Mapping[str, Array]],
    metadata: Mapping[str, str] | None = None,
) -> None:
    """Write a multilayer EXR of floats as Blender would. This is the inverse of `read_passes`."""
    names: list[str] = []
    arrays = []
    for (layer, view), passes in layers.items():
        for name, array in passes.items():
            arrays.append(np.atleast_3d(array)[::-1])
            stem = ".".join(filter(None, (layer, name, view)))
            names += [f"{stem}.{letter}" for letter in _letters(name, arrays[-1].shape[2])]
    pixels = np.concatenate(arrays, axis=2, dtype=np.float32)
    spec = oiio.ImageSpec(pixels.shape[1], pixels.shape[0], len(names), oiio.FLOAT)
    spec.channelnames = tuple(names)
    if views := tuple(dict.fromkeys(view for _, view in layers if view)):
        spec.attribute("multiView", f"string[{len(views)}]", views)
    for key, text in {"BlenderMultiChannel": "Quell", **(metadata or {})}.items():
        spec.attribute(key, text)
    write_parts(path, EXR, [spec], [pixels])


def _letters(name: str, count: int) -> str:
    if count == 1:
        return "Z" if "Depth" in name or name == "Mist" else "X"
    directions = could_be("normal", name) or could_be("vector", name) or name == "Position"
    return ("XYZW" if directions or count == 2 else "RGBA")[:count]


def _encode(path: Path, format: str, specs: list[oiio.ImageSpec], parts: Iterable[Pixels]) -> None:
    writer = oiio.ImageOutput.create(format)
    if not writer:
        raise OSError(oiio.geterror())
    name = library_name(path)

    def check(done: bool) -> None:
        if not done:
            raise OSError(writer.geterror().strip().partition("\n")[0].rstrip("."))

    try:
        check(writer.open(name, tuple(specs)) if specs[1:] else writer.open(name, specs[0]))
        for index, pixels in enumerate(parts):
            check(index == 0 or writer.open(name, specs[index], "AppendSubimage"))
            check(writer.write_image(np.ascontiguousarray(pixels)))
    finally:
        closed = writer.close()
    check(closed)


def _check_free_space(path: Path, size: int) -> None:
    with path.open("ab") as file:
        end = file.tell()
        file.write(bytes(size))
        file.flush()
        file.truncate(end)


def _ids_as_floats(spec: oiio.ImageSpec) -> oiio.ImageSpec:
    """Copy a spec with its ID channels declared as floats, so that their bits are written as is.

    OpenImageIO would round integers that share a part with floats.
    """
    disguised = oiio.ImageSpec(spec)
    if id_channels(spec):
        disguised.channelformats = tuple(
            oiio.TypeDesc(oiio.FLOAT) if kind.basetype == oiio.UINT32 else kind
            for kind in spec.channelformats
        )
    return disguised


def _restore_ids(path: Path, specs: Sequence[oiio.ImageSpec]) -> None:
    """Declare the ID channels as integers again, in a file written with `_ids_as_floats`.

    Lossless compression treats both 32-bit types alike, so only the channel lists have to change.
    """
    with path.open("r+b") as file, mmap.mmap(file.fileno(), 0) as data:
        start = 0
        for spec in specs:
            start = data.find(b"channels\0chlist\0", start + 1)
            for index in id_channels(spec):
                entry = b"\0%s\0" % spec.channelnames[index].encode()
                at = data.find(entry + _FLOAT, start) + len(entry)
                data[at : at + len(_UINT)] = _UINT
