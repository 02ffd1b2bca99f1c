"""The failures that Quell explains to its user."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager

# Matches Python's error when a thread's stack cannot be allocated, and the errors of C++ libraries
# when an allocation fails.
_NO_MEMORY = re.compile(
    "start new thread|bad_alloc|allocate|out of memory|Resource temporarily", re.I
)


class QuellError(Exception):
    """A failure whose message names the cause and the way out."""


class Cancelled(QuellError):  # noqa: N818 (a request, not a fault)
    """Raise this from a progress callback to stop the work."""

    def __init__(self, message: str = "Denoising was cancelled.") -> None:
        super().__init__(message)


class OptionError(QuellError):
    """An option is unknown, out of range or at odds with another."""


class NoMemoryError(QuellError):
    """Memory ran out. This is a fault of the machine: the input may be fine."""


def lacks_memory(error: BaseException) -> bool:
    if isinstance(error, MemoryError) or getattr(error, "errno", 0) == errno.ENOMEM:
        return True
    # The full text of an `OSError` includes a path, which may contain any words.
    text = getattr(error, "strerror", None) or str(error)
    return not isinstance(error, QuellError) and bool(_NO_MEMORY.search(text))


@contextmanager
def enough_memory() -> Iterator[None]:
    """Turn any kind of out-of-memory error in the block into a `NoMemoryError`."""
    try:
        yield
    except Exception as error:
        if not lacks_memory(error):
            raise
        raise NoMemoryError(
            "There is not enough memory for this frame. Set max_memory lower, or allow more."
        ) from None
