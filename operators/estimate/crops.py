"""Rendering small crops in a copy of the scene, which leaves the artist's render alone."""

import math
import random
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ...denoise_core.filter.arrays import Array
from ..cycles import view
from ..cycles.helper_render import render_unannounced, temporaries
from ..cycles.history import history
from ..cycles.lifecycle import owner
from ..cycles.render import Render, Step
from ..cycles.result import result_of
from ..settings.scene import is_wanted

_ROWS, _COLUMNS = 3, 4
# The limits of a crop's side. A smaller one is all edge to the network; a larger one adds little.
_SMALLEST, _LARGEST = 48, 112
_FRAMES = 3


class Crop(NamedTuple):
    frame: int
    bottom: int
    left: int
    side: int


def choose_crops(scene: Any, share: float) -> list[Crop]:
    """Choose a crop in each cell of a grid, together about this share of the picture.

    They are spread over a few frames, and sorted by frame.
    """
    rows, columns = view.region(scene)
    height, width = rows.stop - rows.start, columns.stop - columns.start
    side = math.sqrt(height * width * share / (_ROWS * _COLUMNS))
    side = min(int(np.clip(side, _SMALLEST, _LARGEST)), height, width)
    frames = np.linspace(scene.frame_start, scene.frame_end, 2 * _FRAMES + 1)[1::2].round()
    jitter = random.Random(0).random
    return sorted(
        Crop(
            int(frames[(row + column) % _FRAMES]),
            rows.start + int((row + jitter()) / _ROWS * (height - side)),
            columns.start + int((column + jitter()) / _COLUMNS * (width - side)),
            side,
        )
        for row, column in product(range(_ROWS), range(_COLUMNS))
    )


@contextmanager
def working_copy(scene: Any) -> Iterator[Any]:
    """Yield a copy of the scene that shares its objects, and stays synchronised between crops."""
    with temporaries() as temporary:
        copy = temporary(scene.copy())
        copy.is_runtime_data = True  # This keeps the copy out of a file that another add-on saves.
        settings = copy.render
        settings.use_compositing = settings.use_sequencer = settings.use_multiview = False
        settings.use_freestyle = settings.use_stamp = settings.use_single_layer = False
        settings.use_border = settings.use_crop_to_border = settings.use_persistent_data = True
        copy.quell.temporal, copy.quell.wrap = 0, "none"
        for layer in copy.view_layers:
            layer.use = layer.use and is_wanted(layer)
        try:
            yield copy
        finally:
            settings.use_persistent_data = False  # This frees the data that Cycles has kept.
            history().forget(copy)


def render_crop(copy: Any, crop: Crop) -> tuple[Array, float]:
    """Render a crop. Return its layers' combined passes, and the seconds that it took."""
    (height, width), settings = view.full_size(copy), copy.render
    # Blender rounds the edges down.
    settings.border_min_x, settings.border_max_x = _edges(crop.left, crop.side, width)
    settings.border_min_y, settings.border_max_y = _edges(crop.bottom, crop.side, height)
    copy.frame_current = crop.frame
    pictures: list[Array] = []
    start = time.perf_counter()
    with owner.starting_renders(partial(_Collect, pictures)):
        render_unannounced(copy)
    return np.stack(pictures), time.perf_counter() - start


def _edges(start: int, side: int, length: int) -> Sequence[float]:
    return [(edge + 0.5) / length for edge in (start, start + side)]


class _Collect(Step):
    def __init__(self, pictures: list[Array], render: Render) -> None:
        super().__init__(render)
        self._pictures, render.is_quiet = pictures, True

    def finish_scene(self, engine: Any, scene: Any) -> None:
        for views in result_of(engine).values():
            self._pictures += [passes["Combined"] for passes in views.values()]
