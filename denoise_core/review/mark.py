"""The mark that Quell puts in each review, so that a later review may safely replace the file."""

import os
from pathlib import Path

MARK = "Review by Quell"
_REACH = 4096


def is_review(path: Path) -> bool:
    """Return whether a file has the mark: in a contact sheet's header, or at a movie's end."""
    with path.open("rb") as file:
        start = file.read(_REACH)
        file.seek(max(file.seek(0, os.SEEK_END) - _REACH, 0))
        return MARK.encode() in start + file.read()


def mark_movie(path: Path, container: str) -> None:
    """Append the mark to a movie as padding, which players skip.

    Metadata would not do, since Blender's encoder cannot write any.
    """
    void, free = bytes([0xEC, 0x80 | len(MARK)]), (8 + len(MARK)).to_bytes(4) + b"free"
    with path.open("ab") as file:
        file.write((void if container == "matroska" else free) + MARK.encode())
