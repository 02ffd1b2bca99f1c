"""Writing files atomically, so that each appears whole or not at all."""

import hashlib
import os
import secrets
import shutil
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import QuellError, lacks_memory
from ..moving import move

# A partial file that a live run is writing changes or disappears within this many seconds.
_LIVELY_SECONDS = 3


def canonical_path(path: Path) -> Path:
    """Return the path with its folder resolved, so that each file has one spelling.

    A link to a file is not followed, since it counts as a frame of its own.
    """
    return Path(os.path.realpath(path.parent), path.name)


@contextmanager
def replacing(target: Path, check: Callable[[], None] = lambda: None) -> Iterator[Path]:
    """Yield a hidden file to write, which then replaces the target. An error prevents that.

    `check` runs just before the target is replaced, and may raise too.
    """
    real = canonical_path(target)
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
        move(partial, real, check)
    except OSError as error:
        if lacks_memory(error):
            raise MemoryError from None
        raise QuellError(
            f"Cannot write {target}: {error.strerror or error}. "
            "Check the path, its permissions and the free space."
        ) from None
    finally:
        with suppress(OSError):
            partial.unlink()


@contextmanager
def removing_stale_partials(targets: Iterable[Path]) -> Iterator[None]:
    """After the block, delete the partial files that killed runs left for these targets.

    A partial file that is still changing belongs to another live run, and stays.
    """
    marks = defaultdict(set)
    for real in map(canonical_path, targets):
        marks[real.parent].add(_mark(real))
    found = (each for folder in marks for each in folder.glob(".quell-*.partial"))
    ours = [each for each in found if each.name.rpartition("-")[0] in marks[each.parent]]
    before, deadline = _states(ours), time.monotonic() + _LIVELY_SECONDS
    yield
    if before.items() & _states(ours).items():
        time.sleep(max(deadline - time.monotonic(), 0))
    for partial, _ in before.items() & _states(ours).items():
        with suppress(OSError):
            partial.unlink()


def _states(paths: Iterable[Path]) -> dict[Path, tuple[int, int]]:
    states = {}
    for path in paths:
        with suppress(OSError):
            status = path.stat()
            states[path] = status.st_size, status.st_mtime_ns
    return states


def _mark(target: Path) -> str:
    # Use a digest of the target's name, which may already be as long as a name can be.
    return ".quell-" + hashlib.sha256(os.fsencode(target.name)).hexdigest()[:16]
