"""Files that appear whole or not at all."""

import hashlib
import os
import secrets
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import QuellError
from ..moving import move


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """A hidden file beside the target, which takes its place if the block ends well."""
    real = Path(os.path.realpath(target))
    partial = real.with_name(f"{_mark(real)}-{secrets.token_hex(4)}.partial")
    try:
        if real.exists() and not real.is_file():
            raise OSError("it exists and is not a file")
        real.parent.mkdir(parents=True, exist_ok=True)
        partial.touch()
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        with suppress(OSError):  # there may be no older file, or a share without modes
            shutil.copymode(real, partial)
        move(partial, real)
    except OSError as error:
        raise QuellError(
            f"Cannot write {target}: {error.strerror or error}. "
            "Check the path, its permissions and the free space."
        ) from None
    finally:
        with suppress(OSError):
            partial.unlink()


def sweep(targets: Iterable[Path]) -> None:
    """Remove what killed runs left behind while they wrote these files."""
    marks = defaultdict(set)
    for real in map(Path, map(os.path.realpath, targets)):
        marks[real.parent].add(_mark(real))
    for folder, ours in marks.items():
        for partial in folder.glob(".quell-*.partial"):
            if partial.name.rpartition("-")[0] in ours:
                with suppress(OSError):
                    partial.unlink()


def _mark(target: Path) -> str:
    # A digest, since the target's name may already be as long as a name can be.
    return ".quell-" + hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]
