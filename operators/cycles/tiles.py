"""Tracing a large frame in one tile.

Cycles passes the tiles of a frame through a compressed file, and would do so for every subpixel.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .tracer import set_quietly

_DEFAULT_TILE, _LARGEST_TILE = 2048, 8192
# The most GPU memory, in bytes, that the passes may take beyond those of one ordinary tile.
_MOST_ON_A_CARD = 500_000_000


@contextmanager
def in_one_tile(engine: Any, depsgraph: Any) -> Iterator[None]:
    """Use one tile meanwhile, if the frame fits in it.

    Wrap both synchronising and tracing in this, since Cycles starts afresh if the tile size
    changes.
    """
    cycles = depsgraph.scene_eval.cycles
    before = set_quietly(cycles, {"tile_size": _LARGEST_TILE} if _fits(engine, depsgraph) else {})
    try:
        yield
    finally:
        if before:
            set_quietly(depsgraph.scene_eval.cycles, before)


def _fits(engine: Any, depsgraph: Any) -> bool:
    scene, result = depsgraph.scene_eval, engine.get_result()
    cycles, width, height = scene.cycles, result.resolution_x, result.resolution_y
    # Without persistent data, a layer is traced only once.
    is_repeated = scene.quell.enabled and engine.path_resolve("render").use_persistent_data
    # An artist chooses smaller tiles to save memory, and a time limit may count for each tile.
    if not is_repeated or cycles.tile_size < _DEFAULT_TILE or cycles.time_limit:
        return False
    beyond = width * height - min(width, cycles.tile_size) * min(height, cycles.tile_size)
    passes = result.layers[depsgraph.view_layer.name].passes
    size = 4 * beyond * sum(each.channels for each in passes if each.view_id == 0)
    # In main memory, Cycles puts the tiles together into a whole frame anyway.
    return bool(beyond and (cycles.device == "CPU" or size <= _MOST_ON_A_CARD))
