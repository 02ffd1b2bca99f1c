"""One machine's means of running networks: its back end, loaded weights and memory budget."""

import math
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from ..backends import AUTOMATIC, choose_backend, create_backend
from ..backends.protocol import DeviceError, Encoding, Image
from ..errors import QuellError
from ..monitor import Monitor, log
from ..network.catalogue import load_variant
from ..network.graph import Network
from ..network.unet import load_unet
from ..options import Options
from .tiles import Tile, plan_tiles, smallest_tile

MEGABYTE = 1_000_000
Result = TypeVar("Result")


class Runner:
    """Depends on the machine options alone, so pictures with any settings can share one."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.backend, self.passed_over = choose_backend(options)
        for name, reason in self.passed_over.items():
            log.info("Not using %s: %s", name, reason)
        log.info("Denoising with %s on %s", self.backend.name, self.backend.hardware)
        self._networks: dict[object, Network] = {}
        self._lock = threading.RLock()

    def network(self, source: str | Path) -> Network:
        """A variant by name or a weight file by path, loaded once for each version of the file."""
        edited = source.stat().st_mtime_ns if isinstance(source, Path) and source.exists() else 0
        if (source, edited) not in self._networks:
            loaded = load_unet(source) if isinstance(source, Path) else load_variant(source)
            self._networks[source, edited] = loaded
        return self._networks[source, edited]

    def attempt(self, work: Callable[[], Result], monitor: Monitor) -> Result:
        """Do a piece of work that starts from the caller's arrays, alone on the back end.

        If a GPU that `auto` chose fails, the work starts again on the CPU, and stays there.
        """
        with self._lock:
            try:
                with self.backend.working():
                    return work()
            except (DeviceError, MemoryError) as error:
                reason = str(error) if isinstance(error, DeviceError) else "It ran out of memory."
                failed, last_resort = self.backend.name, AUTOMATIC[-1]
                if self.options.backend != "auto" or failed == last_resort:
                    raise QuellError(f"The {failed} back end failed. {reason}") from error
            monitor.warn(f"The {failed} back end failed, so the CPU takes over. {reason}")
            self.passed_over[failed] = reason
            self.backend.release()
            self.backend = create_backend(last_resort, self.options)
            return self.attempt(work, monitor)

    def run(
        self,
        network: Network,
        encoding: Encoding,
        sources: Sequence[Image],
        target: Image,
        monitor: Monitor,
    ) -> None:
        """Fill `target` with the network's picture of the sources, which have its size."""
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

    def release(self) -> None:
        with self._lock:
            self.backend.release()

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
