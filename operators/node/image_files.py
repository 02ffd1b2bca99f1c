"""The EXR passes that an Image node hands on exactly as they are stored."""

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import bpy

from ...denoise_core.errors import QuellError
from ...denoise_core.files.formats import EXR
from ...denoise_core.files.image import read_header
from ...denoise_core.files.layout import Place, find_passes


@dataclass(frozen=True)
class FilePass:
    image: int
    """The image's `session_uid`."""
    path: Path
    modified: int
    place: Place


def file_pass(node: Any, output: str, frame: int) -> FilePass | None:
    """Find the EXR pass that an Image node's output gives.

    Return None if Blender converts the pixels, or takes them from elsewhere than a file.
    """
    image = node.image
    if image.source not in {"FILE", "SEQUENCE"} or image.packed_file or image.is_dirty:
        return None
    if image.use_multiview:
        return None
    path = _path_at(node, frame)
    try:
        modified = path.stat().st_mtime_ns
    except OSError as error:
        raise QuellError(f"Cannot read {path}: {error.strerror}.") from None
    if path.suffix.lower() != ".exr" or _is_converted(node):
        return None
    layer = node.layer if node.has_layers else ""
    place = _places(path, modified).get((layer, output))
    return FilePass(image.session_uid, path, modified, place) if place else None


def is_cropped(node: Any, frame: int) -> bool:
    """Whether Blender places the node's pixels by an EXR's data window, as it does since 5.0."""
    if bpy.app.version < (5, 0) or node.image.packed_file:
        return False
    path = _path_at(node, frame)
    if path.suffix.lower() != ".exr" or not path.is_file():
        return False
    return any(spec.roi != spec.roi_full for spec in read_header(path).specs)


def _is_converted(node: Any) -> bool:
    space = node.image.colorspace_settings
    data: Any = bpy.data
    working = data.colorspace.working_space if bpy.app.version >= (5, 0) else "Linear Rec.709"
    return (
        not (space.is_data or space.name == working)
        or node.image.alpha_mode == "STRAIGHT"
        or getattr(node, "use_straight_alpha_output", False)
    )


def _path_at(node: Any, frame: int) -> Path:
    path = Path(bpy.path.abspath(node.image.filepath, library=node.image.library))
    if node.image.source != "SEQUENCE":
        return path
    position, length = frame - node.frame_start + 1, node.frame_duration
    if node.use_cyclic and length:
        position = position % length or length
    number = max(0, min(position, length)) + node.frame_offset if length else 0
    digits = r"\d+(?=\D*$)"
    return path.with_stem(re.sub(digits, lambda old: f"{number:0{len(old[0])}}", path.stem))


@lru_cache(maxsize=64)
def _places(path: Path, modified: int) -> dict[tuple[str, str], Place]:
    """Locate a file's passes, by the layer and output under which the Image node offers them."""
    header = read_header(path)
    if header.format != EXR:
        return {}
    places = {}
    for (layer, view), passes in find_passes(header).items():
        for name, place in passes.items():
            if not view and place.letters in {"rgb", "rgba", "xyz"}:
                prefix, _, output = f"{layer}.{name}".lstrip(".").rpartition(".")
                places[prefix, "Image" if place.main else output] = place
    return places
