"""One machine's means of running networks: its back end, loaded weights and memory budget."""

import math
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from ..backends import EXTERNAL
from ..backends.host import HOST
from ..backends.protocol import Backend, DeviceError, Encoding, Image, Memory, UnusableError
from ..backends.selection.choice import create_backend, rank
from ..errors import NoMemoryError, QuellError
from ..monitor import Monitor, log
from ..network.catalogue import load_variant
from ..network.graph import Network
from ..network.tiles import Tile, plan_tiles, smallest_tile
from ..network.unet import load_unet
from ..options import Options

MEGABYTE = 1_000_000
_POLL_SECONDS = 0.05
_OUT_OF_MEMORY = "There is not enough memory."
Result = TypeVar("Result")


class Runner:
    """Runs networks on one back end, and falls back to the next if that fails.

    Pictures with any settings can share a Runner. Its quality only affects which back end `auto`
    chooses.
    """

    def __init__(self, options: Options) -> None:
        self.options = options
        self._reserves, passed_over = rank(options)
        self._favourites = {options.quality: self._reserves[0]}
        self._faults = {each.name: each.text for each in passed_over if each.is_fault}
        for each in passed_over:
            log.info("Not using %s: %s", each.name, each.text)
        self.backend = self._start_next()
        self._networks: dict[object, Network] = {}
        self._lock, self._process = threading.RLock(), os.getpid()

    @property
    def description(self) -> str:
        return f"{self.backend.name} ({self.backend.hardware})"

    @property
    def can_fall_back(self) -> bool:
        """Whether a back end is in reserve, so that work may restart from the caller's arrays."""
        return bool(self._reserves)

    def suits(self, options: Options) -> bool:
        """Whether a Runner for these options would start on the same back end."""
        if options.in_group("machine") != self.options.in_group("machine"):
            return False
        if options.quality not in self._favourites:
            self._favourites[options.quality] = rank(options)[0][0]
        return self._favourites[options.quality] == self._favourites[self.options.quality]

    def network(self, source: str | Path) -> Network:
        """Load a network by variant name or weight file. A file is reread only if it changes."""
        edited = source.stat().st_mtime_ns if isinstance(source, Path) and source.exists() else 0
        if (source, edited) not in self._networks:
            loaded = load_unet(source) if isinstance(source, Path) else load_variant(source)
            self._networks[source, edited] = loaded
        return self._networks[source, edited]

    def attempt(self, work: Callable[[], Result], monitor: Monitor) -> Result:
        """Call `work` while no other thread uses the back end, and return its result.

        If a back end that `auto` chose fails, the Runner moves to the next for good and calls
        `work` again. So `work` must start from the caller's arrays.
        """
        with self._exclusive_use(monitor):
            while True:
                try:
                    with self.backend.working():
                        result = work()
                    self._warn_of_faults(monitor)
                    return result
                except (DeviceError, MemoryError) as error:
                    failed = self.backend.name
                    reason = str(error) if isinstance(error, DeviceError) else _OUT_OF_MEMORY
                    if not self._reserves:
                        kind = QuellError if isinstance(error, DeviceError) else NoMemoryError
                        raise kind(f"The {failed} back end failed. {reason}") from error
                self._faults[failed] = reason
                self.backend.release()
                self.backend = self._start_next()

    def memory_for(self, size: int) -> Memory:
        """Choose where to keep `size` bytes of images: on the back end only if they fit there."""
        limit = (self.options.max_memory or math.inf) * MEGABYTE
        return self.backend if size <= min(self.backend.memory_available(), limit) else HOST

    def run(
        self,
        network: Network,
        encoding: Encoding,
        sources: Sequence[Image],
        target: Image,
        monitor: Monitor,
    ) -> None:
        """Run the network on the sources and fill `target`, in tiles if memory is short."""
        size = sources[0].shape[0], sources[0].shape[1]
        least = self.backend.memory_needed(network, *smallest_tile(*size, network.overlap))
        budget = self._budget(least)
        while True:
            tiles = self._tiles(network, size, budget)
            try:
                for tile, step in zip(tiles, monitor.split([t.area for t in tiles]), strict=True):
                    views, window = [image[tile.read] for image in sources], target[tile.write]
                    self.backend.run(network, encoding, views, window, tile.origin, step.progress)
                return
            except MemoryError:
                used = self.backend.memory_needed(network, *views[0].shape[:2])
                if min(used, budget) <= least:
                    raise
            self.backend.release()
            budget = max(min(used, budget) // 2, least)

    def release(self, *, wait: bool = True) -> None:
        """Free the back end's memory. Without `wait`, do nothing if another thread is using it."""
        if self._claim_for_process() and self._lock.acquire(blocking=wait):
            try:
                self.backend.release()
            finally:
                self._lock.release()

    @contextmanager
    def _exclusive_use(self, monitor: Monitor) -> Iterator[None]:
        """Lock the back end for this thread. The monitor can cancel the wait for the lock."""
        if not self._claim_for_process():
            raise QuellError(
                f"The {self.backend.name} back end does not survive a fork. "
                "Make a new Denoiser, in a process that is spawned."
            )
        while not self._lock.acquire(timeout=_POLL_SECONDS):
            monitor.progress(0)
        try:
            yield
        finally:
            self._lock.release()

    def _claim_for_process(self) -> bool:
        """Whether the back end can be used in this process, which may be a fork."""
        if self._process != os.getpid() and self.backend.name not in EXTERNAL:
            # A fork lacks the thread that held the lock, which may have left weights half packed.
            self._lock, self._process = threading.RLock(), os.getpid()
            self.backend.release()
        return self._process == os.getpid()

    def _start_next(self) -> Backend:
        while True:
            name = self._reserves.pop(0)
            try:
                backend = create_backend(name, self.options)
            except UnusableError as error:
                if not self._reserves:
                    raise UnusableError(f"The {name} back end cannot be used. {error}") from None
                self._faults[name] = str(error)
            else:
                log.info("Denoising with %s on %s", backend.name, backend.hardware)
                return backend

    def _warn_of_faults(self, monitor: Monitor) -> None:
        if self._faults:
            failed, reasons = " and ".join(self._faults), dict.fromkeys(self._faults.values())
            self._faults = {}
            monitor.warn(f"Quell uses {self.backend.name}, as {failed} failed. {' '.join(reasons)}")

    def _budget(self, least: int) -> int:
        if self.options.max_memory is None:
            return max(self.backend.memory_available(), least)
        if self.options.max_memory * MEGABYTE < least:
            raise QuellError(
                f"max_memory={self.options.max_memory:g} is too little for this image and quality. "
                f"Allow at least {math.ceil(least / MEGABYTE)} MB."
            )
        return int(self.options.max_memory * MEGABYTE)

    def _tiles(self, network: Network, size: tuple[int, int], budget: int) -> list[Tile]:
        def fits(height: int, width: int) -> bool:
            return self.backend.memory_needed(network, height, width) <= budget

        return plan_tiles(*size, network.overlap, fits)
