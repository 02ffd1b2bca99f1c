"""The formats that Quell looks for in a folder and can convert to, by their suffixes."""

from pathlib import Path

EXR = "openexr"

FORMATS = {
    **dict.fromkeys((".exr", ".sxr", ".mxr"), EXR),
    **dict.fromkeys((".tif", ".tiff"), "tiff"),
    **dict.fromkeys((".jpg", ".jpeg"), "jpeg"),
    ".png": "png",
    ".hdr": "hdr",
    ".pfm": "pnm",
}
WITH_RECORD = (EXR, "tiff", "jpeg", "png")
"""The formats that can hold Quell's record of how a file was denoised."""
MOVIES = (".mp4", ".m4v", ".mov", ".mkv")


def format_of(path: Path) -> str | None:
    """Return OpenImageIO's name for the format that the suffix stands for, or None if unknown."""
    return FORMATS.get(path.suffix.lower())


def converts(source: Path, target: Path) -> bool:
    return format_of(target) not in (None, format_of(source))
