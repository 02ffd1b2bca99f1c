"""The checkout as an extension of the `bpy` module, for benchmarks of the add-on."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

ADDON = "bl_ext.user_default.quell"


@contextmanager
def installed() -> Iterator[None]:
    """Link the checkout into a temporary Blender user folder.

    Import `bpy` only inside this context, since Blender looks up its user folder only once.
    """
    with tempfile.TemporaryDirectory() as folder:
        os.environ["BLENDER_USER_RESOURCES"] = folder
        repository = Path(folder, "extensions", "user_default")
        repository.mkdir(parents=True)
        (repository / "quell").symlink_to(Path(__file__).resolve().parents[1])
        yield


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


@contextmanager
def timed(
    owner: Any, name: str, clock: Callable[[], float] = time.perf_counter
) -> Iterator[list[float]]:
    """Patch a function, and yield a list that collects the duration of each call."""
    function, times = getattr(owner, name), []

    def call(*arguments: Any) -> Any:
        start = clock()
        result = function(*arguments)
        times.append(clock() - start)
        return result

    with mock.patch.object(owner, name, call):
        yield times
