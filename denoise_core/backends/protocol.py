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
    """A back end should be able to run on this machine, and cannot: its user wants to know."""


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
    """On a GPU it may be what `Backend.exposure` gave: an array of no axes, still on its way."""


class Memory(Protocol):
    """A place to keep images."""

    def upload(self, array: NDArray[Any]) -> Image:
        """The array as an image, which may share its memory and must not be written."""

    def keep(self, owner: object, read: Callable[[], NDArray[Any]]) -> Image:
        """Likewise. A GPU reads it once, and holds it until the owner goes, or until `release`."""

    def are_finite(self, images: Sequence[Image]) -> list[bool]:
        """For each image whether all its values are. A GPU is waited for once."""


class Backend(Memory, Protocol):
    """Used by one thread at a time. Running out of memory is a `MemoryError`."""

    name: str
    hardware: str
    """What it runs on, in words for the user."""
    is_on_a_card: bool

    def working(self) -> AbstractContextManager[object]:
        """Surrounds any work with images, and may be nested.

        On a GPU it selects the device, turns failures into `DeviceError`, and ends by waiting.
        """

    def empty(self, shape: tuple[int, ...]) -> Image: ...

    def download(self, image: Image) -> NDArray[np.float32]:
        """The image as a NumPy array, which may share its memory."""

    def exposure(self, color: Image) -> float:
        """The automatic input scale of a colour image with one or three channels, for `run`."""

    def memory_needed(self, network: Network, height: int, width: int) -> int:
        """The most bytes that the back end holds during `run` on sources of this size."""

    def memory_available(self) -> int:
        """The bytes that it is polite to use when the user has set no budget."""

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
