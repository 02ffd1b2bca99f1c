"""What a back end is: a place to keep images, and a way to run a network over them."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from ..errors import QuellError
from ..monitor import Progress
from ..network.graph import Network

Image = NDArray[np.float32]
"""Height x width x channels, with any strides, in a back end's memory.

On a GPU it is a CuPy array. NumPy's functions dispatch to those, so code that handles images
calls `np.…` on them and leaves making new ones to the back end.
"""


class UnusableError(QuellError):
    """A back end cannot run on this machine. The message says why, and what to do."""


class FaultError(UnusableError):
    """A back end should be able to run on this machine but cannot, so the user is to be warned."""


class DeviceError(QuellError):
    """A back end that could run has failed in the middle of its work."""


class Transfer(IntEnum):
    """The curve that brings the main image into the range that the network was trained on."""

    LINEAR = 0
    SRGB = 1
    PU = 2
    LOG = 3


@dataclass(frozen=True)
class Encoding:
    """How the main image becomes the network's input, and the output becomes a picture again."""

    transfer: Transfer
    hdr: bool = False
    signed: bool = False
    scale: float = 1.0
    """The exposure that the main image is multiplied by. On a GPU it may be the result of
    `Backend.exposure`: an array of no axes, which the card may not have computed yet."""


class Memory(Protocol):
    """A place to keep images."""

    def upload(self, array: NDArray[Any]) -> Image:
        """Return the array as an image, which may share its memory and must not be written to."""

    def keep(self, owner: object, read: Callable[[], NDArray[Any]]) -> Image:
        """Upload the array that `read` returns.

        A GPU does so only once, and holds the image until `owner` is freed or `release` is called.
        """

    def are_finite(self, images: Sequence[Image]) -> list[bool]:
        """Return for each image whether all its values are finite. It waits for a GPU only once."""


class Backend(Memory, Protocol):
    """Runs networks, for one thread at a time. Running out of memory raises `MemoryError`."""

    name: str
    hardware: str
    """The hardware that it runs on, in words for the user."""
    is_on_a_card: bool

    def working(self) -> AbstractContextManager[object]:
        """Return a context that must surround any work with images, and may be nested.

        On a GPU it selects the device, turns failures into `DeviceError`, and waits for the queued
        work at the end.
        """

    def empty(self, shape: tuple[int, ...]) -> Image: ...

    def download(self, image: Image) -> NDArray[np.float32]:
        """Return the image as a NumPy array, which may share its memory."""

    def exposure(self, color: Image) -> float:
        """Measure the exposure of an image with one or three channels, for `Encoding.scale`."""

    def memory_needed(self, network: Network, height: int, width: int) -> int:
        """Return the most bytes that the back end holds during `run` on sources of this size."""

    def memory_available(self) -> int:
        """Return how many bytes the back end may use when the user has set no budget."""

    def run(
        self,
        network: Network,
        encoding: Encoding,
        sources: Sequence[Image],
        target: Image,
        origin: tuple[int, int],
        progress: Progress,
    ) -> None:
        """Encode the sources, run the network, and decode a window of its output into `target`.

        The sources are the main image, then the albedo, then the normal, as many as the network
        takes. They have one size and one or three channels; one channel stands for three equal
        ones. The window starts at `origin` (row, column) and has the target's size.
        A back end may keep the albedo and the normal, so do not change them while it is `working`.
        """

    def release(self) -> None:
        """Give memory and threads back. The back end stays usable."""
