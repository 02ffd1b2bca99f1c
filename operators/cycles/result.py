"""The Render Result as arrays. Only an engine that is rendering can write to it."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ...denoise_core.backends.protocol import Image
from ...denoise_core.filter.arrays import Array

NO_LAYER = "\x01"


class Passes(Mapping[str, Image]):
    """The passes of one view of one layer. Each look-up copies one out, with rows bottom-up."""

    def __init__(self, engine: Any, layer: str, view_index: int) -> None:
        self._engine, self._layer, self._view_index = engine, layer, view_index

    def __getitem__(self, name: str) -> Image:
        found, result = self._passes()[name], self._engine.get_result()
        image = np.empty((result.resolution_y, result.resolution_x, found.channels), np.float32)
        found.rect.foreach_get(image.ravel())
        return image

    def __contains__(self, name: object) -> bool:
        return name in self._passes()

    def __iter__(self) -> Iterator[str]:
        return iter(self._passes())

    def __len__(self) -> int:
        return len(self._passes())

    @property
    def letters(self) -> dict[str, str]:
        """The names of each pass's channels."""
        return {name: each.channel_id[: each.channels] for name, each in self._passes().items()}

    @property
    def size(self) -> int:
        """The size of all the passes together, in bytes."""
        result, channels = (
            self._engine.get_result(),
            sum(p.channels for p in self._passes().values()),
        )
        return int(4 * channels * result.resolution_x * result.resolution_y)

    def write(self, name: str, image: Array, letters: str = "RGBA") -> None:
        """Set a pass. If it is new, its channels are named by the first of these letters."""
        if name not in self:
            count = image.shape[2]
            self._engine.add_pass(name, count, letters[:count], layer=self._layer)
        allocate(self._engine)
        self._passes()[name].rect.foreach_set(np.ascontiguousarray(image, np.float32).ravel())

    def _passes(self) -> dict[str, Any]:
        passes = self._engine.get_result().layers[self._layer].passes
        return {each.name: each for each in passes if each.view_id == self._view_index}


Result = Mapping[str, Mapping[str, Passes]]
"""The passes by view layer, then by view. Without stereo the one view is named ""."""


def allocate(engine: Any) -> None:
    """Allocate all the passes, since writing or saving an unallocated one crashes.

    Ending a tile allocates them all, and a tile of no layer overwrites nothing.
    """
    engine.end_result(engine.begin_result(0, 0, 1, 1, layer=NO_LAYER))


def result_of(engine: Any) -> Result:
    result = engine.get_result()
    return {
        layer.name: {
            view.name: Passes(engine, layer.name, index) for index, view in enumerate(result.views)
        }
        for layer in result.layers
    }
