"""The words by which a review knows an earlier one, which it may replace."""

import os
from pathlib import Path

MARK = "Review by Quell"
_REACH = 4096


def is_review(path: Path) -> bool:
    """A sheet has the mark in its header, and a movie at its end."""
    with path.open("rb") as file:
        start = file.read(_REACH)
        file.seek(max(file.seek(0, os.SEEK_END) - _REACH, 0))
        return MARK.encode() in start + file.read()


def mark_movie(path: Path, container: str) -> None:
    """In the container's own padding, which players skip. Blender's encoder takes no metadata."""
    void, free = bytes([0xEC, 0x80 | len(MARK)]), (8 + len(MARK)).to_bytes(4) + b"free"
    with path.open("ab") as file:
        file.write((void if container == "matroska" else free) + MARK.encode())
